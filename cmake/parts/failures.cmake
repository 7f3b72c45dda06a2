# The failure sweep stands between the library and each function that can run out of something.
if(TARGET scripted_failures)
  set(functions malloc calloc realloc strdup vasprintf mmap madvise fcntl epoll_create1 epoll_ctl
                shmget shmat)
  # A sanitizer's runtime is linked in too, and does not survive the failure of its own keys.
  if(NOT TALLYHO_SANITIZE)
    list(APPEND functions pthread_key_create pthread_setspecific)
    target_compile_definitions(scripted_failures PRIVATE SWEEPS_THREAD_KEYS)
  endif()
  list(TRANSFORM functions PREPEND LINKER:--wrap=)
  target_link_options(scripted_failures PRIVATE ${functions})
endif()
