! Tallyho for Fortran 2008: sessions and regions. The procedures are those of <tallyho.h>.
!
! Trailing blanks of a text are ignored. An optional `stat` is set to 0 on success, and to a
! negative errno value on failure. Nothing here stops the program.
module tallyho
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: output_unit
  implicit none
  private
  public :: tly_open, tly_session_error, tly_start, tly_stop, tly_read, tly_print, tly_close
  public :: tly_region_begin, tly_region_end, tly_regions_collect, tly_regions_read
  public :: tly_regions_print

  ! Only TLY_COUNTED and TLY_ESTIMATED come with a value.
  integer, parameter, public :: TLY_NOT_COUNTED = 0, TLY_COUNTED = 1, TLY_ESTIMATED = 2, &
    TLY_UNSUPPORTED = 3, TLY_DENIED = 4, TLY_INCONSISTENT = 5
  integer, parameter, public :: TLY_SOURCE_HARDWARE = 0, TLY_SOURCE_SOFTWARE = 1, &
    TLY_SOURCE_EXACT = 2, TLY_SOURCE_RUSAGE = 3, TLY_SOURCE_SIMULATED = 4

  type, public :: tly_session
    private
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, public :: tly_count
    integer(c_int64_t) :: value, raw, low, high
    integer :: status, source
    real(c_double) :: coverage, scale
    character(:), allocatable :: event, reason, unit ! `reason` is empty if there is none
  end type

  ! One event in one region.
  type, public :: tly_region
    character(:), allocatable :: name
    integer :: tid ! -1 for the sum over all threads
    integer(c_int64_t) :: calls
    real(c_double) :: min, max, stddev
    type(tly_count) :: count
  end type

  type, bind(c) :: c_count
    integer(c_int64_t) :: value, raw
    integer(c_int) :: status, source
    real(c_double) :: coverage
    type(c_ptr) :: event, reason, unit
    real(c_double) :: scale
    integer(c_int64_t) :: low, high, reserved(6)
  end type

  type, bind(c) :: c_region
    type(c_ptr) :: name
    integer(c_int) :: pid, tid
    integer(c_int64_t) :: calls
    real(c_double) :: min, max, stddev
  end type

  type, bind(c) :: c_error
    integer(c_int) :: code
    character(kind=c_char) :: message(508), hint(512)
  end type

  type :: region_list
    type(tly_region), allocatable :: items(:)
    integer :: count = 0
  end type

  ! A C stream that writes to memory. Its text goes to a unit, in order with the program's own.
  type :: memory_stream
    type(c_ptr) :: file, text
    integer(c_size_t) :: size
  end type

  ! One byte more than a name may have, so that the library sees when one is too long.
  integer, parameter :: name_room = 256
  integer(c_int), parameter :: ebadf = 9, enomem = 12

  interface
    type(c_ptr) function c_open(events, options) bind(c, name="tly_open")
      import
      character(kind=c_char), intent(in) :: events(*)
      type(c_ptr), value :: options
    end function
    type(c_ptr) function c_session_error(session) bind(c, name="tly_session_error")
      import
      type(c_ptr), value :: session
    end function
    integer(c_int) function c_start(session) bind(c, name="tly_start")
      import
      type(c_ptr), value :: session
    end function
    integer(c_int) function c_stop(session) bind(c, name="tly_stop")
      import
      type(c_ptr), value :: session
    end function
    integer(c_size_t) function c_event_count(session) bind(c, name="tly_event_count")
      import
      type(c_ptr), value :: session
    end function
    integer(c_int) function c_read(session, counts, n) bind(c, name="tly_read")
      import
      type(c_ptr), value :: session
      type(c_count), intent(out) :: counts(*)
      integer(c_size_t), value :: n
    end function
    integer(c_int) function c_print(session, file) bind(c, name="tly_print")
      import
      type(c_ptr), value :: session, file
    end function
    subroutine c_close(session) bind(c, name="tly_close")
      import
      type(c_ptr), value :: session
    end subroutine
    integer(c_int) function c_region_begin(name) bind(c, name="tly_region_begin")
      import
      character(kind=c_char), intent(in) :: name(*)
    end function
    integer(c_int) function c_region_end(name) bind(c, name="tly_region_end")
      import
      character(kind=c_char), intent(in) :: name(*)
    end function
    integer(c_int) function c_regions_collect(events, error) bind(c, name="tly_regions_collect")
      import
      character(kind=c_char), intent(in) :: events(*)
      type(c_error), intent(out) :: error
    end function
    integer(c_int) function c_regions_read(visit, context) bind(c, name="tly_regions_read")
      import
      type(c_funptr), value :: visit
      type(c_ptr), value :: context
    end function
    integer(c_int) function c_regions_print(file) bind(c, name="tly_regions_print")
      import
      type(c_ptr), value :: file
    end function
    type(c_ptr) function c_open_memstream(text, size) bind(c, name="open_memstream")
      import
      type(c_ptr), value :: text, size
    end function
    integer(c_int) function c_fclose(file) bind(c, name="fclose")
      import
      type(c_ptr), value :: file
    end function
    subroutine c_free(memory) bind(c, name="free")
      import
      type(c_ptr), value :: memory
    end subroutine
    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  ! A stopped session that counts the calling thread.
  type(tly_session) function tly_open(events)
    character(*), intent(in) :: events
    tly_open%handle = c_open(trim(events) // c_null_char, c_null_ptr)
  end function

  ! The session's first error, or an empty text.
  function tly_session_error(session) result(message)
    type(tly_session), intent(in) :: session
    character(:), allocatable :: message
    type(c_ptr) :: address
    type(c_error), pointer :: error
    message = "the session is not open"
    if (.not. is_open(session)) return
    message = ""
    address = c_session_error(session%handle)
    if (.not. c_associated(address)) return
    call c_f_pointer(address, error)
    call copy_error(error, message)
  end function

  subroutine tly_start(session, stat)
    type(tly_session), intent(in) :: session
    integer, intent(out), optional :: stat
    if (is_open(session, stat)) call set_stat(c_start(session%handle), stat)
  end subroutine

  subroutine tly_stop(session, stat)
    type(tly_session), intent(in) :: session
    integer, intent(out), optional :: stat
    if (is_open(session, stat)) call set_stat(c_stop(session%handle), stat)
  end subroutine

  ! Gives a count for each event, in the order named. A session that has failed has none.
  subroutine tly_read(session, counts, stat)
    type(tly_session), intent(in) :: session
    type(tly_count), allocatable, intent(out) :: counts(:)
    integer, intent(out), optional :: stat
    type(c_count), allocatable :: given(:)
    integer :: i
    allocate (given(c_event_count(session%handle)))
    if (is_open(session, stat)) &
      call set_stat(c_read(session%handle, given, size(given, kind=c_size_t)), stat)
    allocate (counts(size(given)))
    do i = 1, size(given)
      call copy_count(given(i), counts(i))
    end do
  end subroutine

  ! Writes the counts as a table, or the error. The default unit is standard output.
  subroutine tly_print(session, unit, stat)
    type(tly_session), intent(in) :: session
    integer, intent(in), optional :: unit
    integer, intent(out), optional :: stat
    type(memory_stream), target :: stream
    if (.not. is_open(session, stat)) return
    if (.not. open_stream(stream, stat)) return
    call set_stat(c_print(session%handle, stream%file), stat)
    call write_stream(stream, unit)
  end subroutine

  subroutine tly_close(session)
    type(tly_session), intent(inout) :: session
    call c_close(session%handle)
    session%handle = c_null_ptr
  end subroutine

  ! The markers allocate nothing. They are recursive so that each thread has its own `text`.
  recursive subroutine tly_region_begin(name, stat)
    character(*), intent(in) :: name
    integer, intent(out), optional :: stat
    character(name_room + 1, c_char) :: text
    call terminate(name, text)
    call set_stat(c_region_begin(text), stat)
  end subroutine

  recursive subroutine tly_region_end(name, stat)
    character(*), intent(in) :: name
    integer, intent(out), optional :: stat
    character(name_room + 1, c_char) :: text
    call terminate(name, text)
    call set_stat(c_region_end(text), stat)
  end subroutine

  ! Counts these events in every thread's regions. `errmsg` is empty on success.
  subroutine tly_regions_collect(events, stat, errmsg)
    character(*), intent(in) :: events
    integer, intent(out), optional :: stat
    character(:), allocatable, intent(out), optional :: errmsg
    type(c_error), target :: error
    character(:), allocatable :: message
    integer(c_int) :: code
    code = c_regions_collect(trim(events) // c_null_char, error)
    call set_stat(code, stat)
    message = ""
    if (code < 0) call copy_error(error, message)
    if (present(errmsg)) errmsg = message
  end subroutine

  ! Gives each thread's counts, and their sums.
  subroutine tly_regions_read(regions, stat)
    type(tly_region), allocatable, intent(out) :: regions(:)
    integer, intent(out), optional :: stat
    type(region_list), target :: list
    allocate (list%items(1))
    call set_stat(c_regions_read(c_funloc(append_region), c_loc(list)), stat)
    allocate (regions(list%count))
    regions(:) = list%items(:list%count)
  end subroutine

  subroutine tly_regions_print(unit, stat)
    integer, intent(in), optional :: unit
    integer, intent(out), optional :: stat
    type(memory_stream), target :: stream
    if (.not. open_stream(stream, stat)) return
    call set_stat(c_regions_print(stream%file), stat)
    call write_stream(stream, unit)
  end subroutine

  ! The library would take a session that is closed, or was never opened, for a lack of memory.
  recursive logical function is_open(session, stat)
    type(tly_session), intent(in) :: session
    integer, intent(out), optional :: stat
    is_open = c_associated(session%handle)
    if (.not. is_open) call set_stat(-ebadf, stat)
  end function

  recursive subroutine set_stat(code, stat)
    integer(c_int), value :: code
    integer, intent(out), optional :: stat
    if (present(stat)) stat = code
  end subroutine

  recursive subroutine terminate(name, text)
    character(*), intent(in) :: name
    character(name_room + 1, c_char), intent(out) :: text
    integer :: length
    length = min(len_trim(name), name_room)
    text(:length) = name(:length)
    text(length + 1:length + 1) = c_null_char
  end subroutine

  subroutine copy_text(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    integer :: i
    if (.not. c_associated(address)) then
      text = ""
      return
    end if
    call c_f_pointer(address, letters, [c_strlen(address)])
    allocate (character(size(letters)) :: text)
    do i = 1, size(letters)
      text(i:i) = letters(i)
    end do
  end subroutine

  subroutine copy_error(error, message)
    type(c_error), intent(in), target :: error
    character(:), allocatable, intent(out) :: message
    character(:), allocatable :: hint
    type(c_ptr) :: addresses(2) ! gfortran 12 miscompiles c_loc of characters as an argument
    addresses(1) = c_loc(error%message)
    addresses(2) = c_loc(error%hint)
    call copy_text(addresses(1), message)
    call copy_text(addresses(2), hint)
    if (len(hint) > 0) message = message // "; " // hint
  end subroutine

  subroutine copy_count(given, count)
    type(c_count), intent(in) :: given
    type(tly_count), intent(out) :: count
    count%value = given%value
    count%raw = given%raw
    count%low = given%low
    count%high = given%high
    count%status = given%status
    count%source = given%source
    count%coverage = given%coverage
    count%scale = given%scale
    call copy_text(given%event, count%event)
    call copy_text(given%reason, count%reason)
    call copy_text(given%unit, count%unit)
  end subroutine

  subroutine append_region(region, count, context) bind(c, name="tallyho_fortran_append_region")
    type(c_region), intent(in) :: region
    type(c_count), intent(in) :: count
    type(c_ptr), value :: context
    type(region_list), pointer :: list
    type(tly_region), allocatable :: larger(:)
    call c_f_pointer(context, list)
    if (list%count == size(list%items)) then
      allocate (larger(2 * list%count))
      larger(:list%count) = list%items
      call move_alloc(larger, list%items)
    end if
    list%count = list%count + 1
    associate (item => list%items(list%count))
      call copy_text(region%name, item%name)
      item%tid = region%tid
      item%calls = region%calls
      item%min = region%min
      item%max = region%max
      item%stddev = region%stddev
      call copy_count(count, item%count)
    end associate
  end subroutine

  logical function open_stream(stream, stat)
    type(memory_stream), intent(out), target :: stream
    integer, intent(out), optional :: stat
    stream%file = c_open_memstream(c_loc(stream%text), c_loc(stream%size))
    open_stream = c_associated(stream%file)
    if (.not. open_stream) call set_stat(-enomem, stat)
  end function

  ! Closes the stream, and writes each of its lines as a record.
  subroutine write_stream(stream, unit)
    type(memory_stream), intent(inout), volatile :: stream
    integer, intent(in), optional :: unit
    character(:), allocatable :: text
    integer :: chosen, first, length
    if (c_fclose(stream%file) /= 0) return
    call copy_text(stream%text, text)
    call c_free(stream%text)
    chosen = output_unit
    if (present(unit)) chosen = unit
    first = 1
    do while (first <= len(text))
      length = index(text(first:), c_new_line) - 1
      if (length < 0) length = len(text) - first + 1
      write (chosen, "(a)") text(first:first + length - 1)
      first = first + length + 1
    end do
  end subroutine
end module
