//! A plugin for clang 22 that sends the module to ferropt, and has LLVM generate code for the answer instead.
//!
//! It is a crate of its own, which `build.rs` compiles. Its standard input is a socket to ferropt:
//!
//! 1. when it is loaded, it sends one byte, and waits for one that lets clang go on;
//! 2. after the front end, it sends bitcode and closes that direction, then reads bitcode until the other closes.
//!
//! Only foreign calls can do this, so all of it is `unsafe`. It saves a start of clang: a fifth of a small source's time.

// The standard library would make the plugin fifty times as large.
#![cfg_attr(panic = "abort", no_std)]

use core::ffi::{c_char, c_int, c_void};
use core::ptr::{null, null_mut};

/// An object of LLVM's.
type Handle = *mut c_void;

const PLUGIN_API_VERSION: u32 = 2;
const SOCKET: c_int = 0;
const SHUT_WR: c_int = 1;

unsafe extern "C" {
    fn read(descriptor: c_int, bytes: *mut c_void, count: usize) -> isize;
    fn write(descriptor: c_int, bytes: *const c_void, count: usize) -> isize;
    fn shutdown(descriptor: c_int, direction: c_int) -> c_int;
    fn _exit(status: c_int) -> !;
    fn abort() -> !;

    fn LLVMWriteBitcodeToFD(module: Handle, descriptor: c_int, closes: c_int, is_unbuffered: c_int) -> c_int;
    fn LLVMCreateMemoryBufferWithSTDIN(buffer: &mut Handle, message: &mut *mut c_char) -> c_int;
    fn LLVMGetModuleContext(module: Handle) -> Handle;
    fn LLVMParseBitcodeInContext2(context: Handle, buffer: Handle, module: &mut Handle) -> c_int;
    fn LLVMTargetMachineEmitToMemoryBuffer(
        machine: Handle,
        module: Handle,
        file_type: c_int,
        message: &mut *mut c_char,
        code: &mut Handle,
    ) -> c_int;
    fn LLVMGetBufferStart(buffer: Handle) -> *const u8;
    fn LLVMGetBufferSize(buffer: Handle) -> usize;
    #[link_name = "_ZN4llvm11raw_ostream5writeEPKcm"]
    fn write_to_stream(stream: Handle, bytes: *const u8, count: usize) -> Handle;
}

#[repr(C)]
pub struct Plugin {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register_passes: *const c_void,
    before_code_generation: unsafe extern "C" fn(Handle, Handle, c_int, Handle) -> bool,
}

#[unsafe(export_name = "llvmGetPassPluginInfo")]
pub extern "C" fn load() -> Plugin {
    // SAFETY: both calls get one valid byte.
    unsafe {
        let mut signal = 0u8;
        let signal = (&raw mut signal).cast();
        if write(SOCKET, signal, 1) != 1 || read(SOCKET, signal, 1) != 1 {
            _exit(1);
        }
    }
    Plugin {
        api_version: PLUGIN_API_VERSION,
        name: c"ferropt".as_ptr(),
        version: c"".as_ptr(),
        register_passes: null(),
        before_code_generation: generate_code,
    }
}

/// Returns that clang has nothing left to generate. Errors in the code reach clang through the module's context.
unsafe extern "C" fn generate_code(module: Handle, machine: Handle, file_type: c_int, output: Handle) -> bool {
    let (mut answer, mut optimized, mut code, mut message) = (null_mut(), null_mut(), null_mut(), null_mut());
    // SAFETY: clang passes live objects, and each call that fills a handle has succeeded before that is used.
    unsafe {
        let has_failed = LLVMWriteBitcodeToFD(module, SOCKET, 0, 0) != 0
            || shutdown(SOCKET, SHUT_WR) != 0
            || LLVMCreateMemoryBufferWithSTDIN(&mut answer, &mut message) != 0;
        if has_failed {
            abort();
        }
        // No answer, as when ferropt has died, is such an error.
        if LLVMParseBitcodeInContext2(LLVMGetModuleContext(module), answer, &mut optimized) == 0 {
            if LLVMTargetMachineEmitToMemoryBuffer(machine, optimized, file_type, &mut message, &mut code) != 0 {
                abort();
            }
            write_to_stream(output, LLVMGetBufferStart(code), LLVMGetBufferSize(code));
        }
    }
    true
}

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: it has no precondition.
    unsafe { abort() }
}
