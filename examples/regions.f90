! Counts a whole calculation with a session, and its two parts as regions.
! `tallyho stat --exact -e PAPI_DP_OPS -- ./regions` shows the operations of each region.
program regions
  use tallyho
  implicit none
  integer, parameter :: n = 1000000
  double precision, allocatable :: x(:)
  double precision :: total
  type(tly_session) :: session
  type(tly_count), allocatable :: counts(:)
  integer :: i

  session = tly_open("page-faults,PAPI_TOT_INS")
  call tly_start(session)

  call tly_region_begin("fill")
  allocate (x(n))
  x = command_argument_count() + 1
  call tly_region_end("fill")

  call tly_region_begin("dot")
  total = dot_product(x, x)
  call tly_region_end("dot")

  call tly_stop(session)
  print "(a, f0.1)", "the dot product is ", total
  call tly_read(session, counts)
  do i = 1, size(counts)
    if (counts(i)%status == TLY_COUNTED .or. counts(i)%status == TLY_ESTIMATED) then
      print "(a, ': ', i0)", counts(i)%event, counts(i)%value
    else
      print "(a, ': ', a)", counts(i)%event, counts(i)%reason
    end if
  end do
  if (tly_session_error(session) /= "") print "(a)", tly_session_error(session)
  call tly_close(session)
end program
