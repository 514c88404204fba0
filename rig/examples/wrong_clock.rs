//! A library to preload, which moves a process's wall clock by the seconds in the file `WRONG_CLOCK`.
//!
//! libfaketime would also move `gettimeofday` under librdkafka, which then waits for an instant of the real
//! clock that is minutes away. Here that call is moved only for a server, with `WRONG_CLOCK_SERVER` set.
//! Nothing allocates, because an allocator reads the clock while it starts.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_long, c_void};

const CLOCK_REALTIME: c_int = 0;
const SYS_CLOCK_GETTIME: c_long = if cfg!(target_arch = "x86_64") { 228 } else { 113 };

unsafe extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
    fn getenv(name: *const c_char) -> *const c_char;
    fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    fn read(file: c_int, buffer: *mut c_void, length: usize) -> isize;
    fn close(file: c_int) -> c_int;
}

/// Seconds and nanoseconds.
fn read_clock(clock: c_int, is_moved: bool) -> [i64; 2] {
    let (mut time, mut offset) = ([0_i64; 2], 0_i64);
    // SAFETY: each call gets a C string, or a buffer of the size that it fills.
    unsafe {
        syscall(SYS_CLOCK_GETTIME, clock, &raw mut time);
        let path = getenv(c"WRONG_CLOCK".as_ptr());
        if is_moved && !path.is_null() {
            let file = open(path, 0);
            read(file, (&raw mut offset).cast(), size_of::<i64>());
            close(file);
        }
    }
    [time[0] + offset, time[1]]
}

#[unsafe(no_mangle)]
extern "C" fn clock_gettime(clock: c_int, time: &mut [i64; 2]) -> c_int {
    *time = read_clock(clock, clock == CLOCK_REALTIME);
    0
}

#[unsafe(no_mangle)]
extern "C" fn gettimeofday(time: &mut [i64; 2], _zone: *mut c_void) -> c_int {
    // SAFETY: it gets a C string.
    let is_server = !unsafe { getenv(c"WRONG_CLOCK_SERVER".as_ptr()) }.is_null();
    let [seconds, nanoseconds] = read_clock(CLOCK_REALTIME, is_server);
    *time = [seconds, nanoseconds / 1000];
    0
}
