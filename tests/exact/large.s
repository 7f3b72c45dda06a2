# Makes a program large enough for the translator to use real calls and returns.
    .text
    .skip 8 << 20, 0xcc
    .section .note.GNU-stack, ""
