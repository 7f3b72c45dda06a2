/* An .eh_frame, to the bounds of functions and to rules, and those with a sample to its frames.
 * The input is the section, then the registers and the stack. */
#include "fuzz/fuzz.h"

#include "object/object.h"
#include "unwind/unwind.h"

#include <elf.h>

#define SECTION_NAMES "\0.eh_frame\0.shstrtab"

enum {
    CODE_SIZE = 0x1000, /* the file is mapped at 0, and all of this stands for code */
    MOST_FRAMES = 64
};

/* The least ELF file that holds the section. */
struct image {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr sections[3];
    char names[sizeof SECTION_NAMES];
    uint8_t eh_frame[CODE_SIZE];
};

static const char *write_image(unsigned machine, struct cursor eh_frame)
{
    size_t size = MIN(cursor_left(&eh_frame), CODE_SIZE);
    struct image image = {
        .header = {ELFMAG "\2\1\1", ET_DYN, machine, EV_CURRENT,
                   .e_phoff = offsetof(struct image, segment),
                   .e_shoff = offsetof(struct image, sections), .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_phentsize = sizeof(Elf64_Phdr), .e_phnum = 1,
                   .e_shentsize = sizeof(Elf64_Shdr), .e_shnum = 3, .e_shstrndx = 2},
        .segment = {PT_LOAD, PF_R | PF_X, .p_filesz = CODE_SIZE, .p_memsz = CODE_SIZE},
        .sections = {[1] = {1, SHT_PROGBITS, SHF_ALLOC, 0, offsetof(struct image, eh_frame), size},
                     [2] = {sizeof "\0.eh_frame", SHT_STRTAB, 0, 0, offsetof(struct image, names),
                            sizeof SECTION_NAMES}},
        .names = SECTION_NAMES,
    };
    memcpy(image.eh_frame, eh_frame.at, size);
    return fuzz_write_file("scratch/image", cursor_over(&image, sizeof image));
}

/* The file, and after it code that has none. */
static const struct mapping *locate(void *object, uint64_t address)
{
    static struct module module;
    static struct mapping mapping;
    uint64_t start = address - address % CODE_SIZE;
    module.object = start ? NULL : object;
    mapping = (struct mapping){start, start + CODE_SIZE, 0, &module};
    return start <= CODE_SIZE ? &mapping : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    unsigned choice = fuzz_choice(&input), machine = choice % 2 ? EM_AARCH64 : EM_X86_64;
    struct object *object;
    REQUIRE(!object_open(&object, write_image(machine, fuzz_part(&input)), NULL, NULL, NULL));

    uint64_t mask = (choice & 2 ? unwind_least_register_mask : unwind_register_mask)(machine);
    uint64_t frames[MOST_FRAMES];
    struct sample sample = {.user_registers = {PERF_SAMPLE_REGS_ABI_64, mask}};
    sample.user_registers.values = cursor_part(&input, __builtin_popcountll(mask) * sizeof mask);
    sample.stack = input;
    struct unwinder unwinder = {machine};
    struct unwind_result result =
        unwind_sample(&unwinder, &sample, locate, object, frames, MOST_FRAMES);
    REQUIRE(result.count >= 1 && result.count <= MOST_FRAMES);
    for (size_t i = 0; i < result.count; i++) {
        ssize_t function = object_find_function(object, frames[i]);
        REQUIRE(function < 0 || object_function_name(object, function));
    }
    unwinder_free(&unwinder);
    object_close(object);
    return 0;
}
