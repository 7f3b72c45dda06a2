# The failure sweep stands between the library and each function that can run out of something.
if(TARGET scripted_failures)
  foreach(function malloc calloc realloc strdup vasprintf mmap madvise fcntl epoll_create1 epoll_ctl)
    target_link_options(scripted_failures PRIVATE LINKER:--wrap=${function})
  endforeach()
endif()
