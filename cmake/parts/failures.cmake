# The failure sweep stands between the library and each function that can run out of something.
if(TARGET scripted_failures)
  foreach(function malloc calloc realloc strdup vasprintf mmap madvise fcntl epoll_create1 epoll_ctl
                   shmget shmat pthread_key_create pthread_setspecific)
    target_link_options(scripted_failures PRIVATE LINKER:--wrap=${function})
  endforeach()
endif()
