//! driver.c for a binding that opens the libraries at run time, and so can meet any version.

use std::ffi::{CStr, CString, c_char, c_void};
use std::{env, error::Error, io::Write, mem, path::Path, process, ptr};

#[allow(dead_code, non_camel_case_types)]
mod abi {
    include!(concat!(env!("OUT_DIR"), "/abi.rs"));
}

/// The little that we need of speculative_check.h and llama.h.
#[allow(non_camel_case_types)]
mod other {
    use super::*;
    type Vocab = *const c_void;
    pub type speculative_check_llama = unsafe extern "C" fn(*const c_char) -> *const c_char;
    pub type llama_sampler_init_greedy = unsafe extern "C" fn() -> *mut c_void;
    pub type llama_sampler_free = unsafe extern "C" fn(*mut c_void);
    pub type llama_vocab_is_eog = unsafe extern "C" fn(Vocab, i32) -> bool;
    pub type llama_tokenize =
        unsafe extern "C" fn(Vocab, *const u8, i32, *mut i32, i32, bool, bool) -> i32;
    pub type llama_token_to_piece =
        unsafe extern "C" fn(Vocab, i32, *mut u8, i32, i32, bool) -> i32;
}

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: i32) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlerror() -> *const c_char;
}
const RTLD_LAZY: i32 = 1;

unsafe fn message(text: *const c_char) -> String {
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// Of `dlopen` or `dlsym`.
fn found(result: *mut c_void) -> Result<*mut c_void, String> {
    if result.is_null() { Err(unsafe { message(dlerror()) }) } else { Ok(result) }
}

/// Looks a function up by the name of its type, and calls it.
macro_rules! call {
    ($library:ident, $module:ident::$name:ident($($argument:expr),*)) => {{
        let address = found(dlsym($library, concat!(stringify!($name), "\0").as_ptr().cast()))?;
        mem::transmute::<*mut c_void, $module::$name>(address)($($argument),*)
    }};
}

unsafe fn run(ours: &Path, llama_path: &Path, rest: &[CString]) -> Result<(), Box<dyn Error>> {
    unsafe {
        let name = |path: &Path| CString::new(path.as_os_str().as_encoded_bytes()).unwrap();
        let open = |path: &Path| found(dlopen(name(path).as_ptr(), RTLD_LAZY));
        let llama = open(llama_path)?;
        // Under another llama.cpp the runtime would not even load, so ask first.
        let checker = format!("libspeculative-check{}", env::consts::DLL_SUFFIX);
        if let Ok(checker) = open(&ours.with_file_name(checker)) {
            let objection =
                call!(checker, other::speculative_check_llama(name(llama_path).as_ptr()));
            if !objection.is_null() {
                return Err(message(objection).into());
            }
        }
        let runtime = open(ours)?;
        let check = |status| -> Result<(), Box<dyn Error>> {
            match status {
                abi::SPECULATIVE_OK => Ok(()),
                _ => Err(message(call!(runtime, abi::speculative_last_error())).into()),
            }
        };
        check(call!(runtime, abi::speculative_handshake(abi::VERSION.0, abi::VERSION.1)))?;

        let argument = |index: usize| rest.get(index).map_or(ptr::null(), |text| text.as_ptr());
        let config = abi::speculative_config { kinds: argument(2), ..Default::default() };
        let files = abi::speculative_loading {
            model_path: argument(0),
            draft_path: argument(3),
            ..Default::default()
        };
        let mut llm = abi::speculative_loaded::default();
        check(call!(runtime, abi::speculative_load(&config, &files, &mut llm)))?;

        let (prompt, mut tokens) = (rest[1].as_bytes(), [0; 2048]);
        let (text, length, room) = (prompt.as_ptr(), prompt.len() as i32, tokens.as_mut_ptr());
        let count =
            call!(llama, other::llama_tokenize(llm.vocab, text, length, room, 2048, true, true));
        let mut count = u32::try_from(count).map_err(|_| "give a prompt of up to 2048 tokens")?;
        let sampler = call!(llama, other::llama_sampler_init_greedy());
        for _ in 0..128 {
            check(call!(runtime, abi::speculative_eval(llm.handle, 0, room, count, 0)))?;
            check(call!(runtime, abi::speculative_sample(llm.handle, 0, sampler, room)))?;
            if call!(llama, other::llama_vocab_is_eog(llm.vocab, *room)) {
                break;
            }
            let mut piece = [0; 256];
            let to = piece.as_mut_ptr();
            let size =
                call!(llama, other::llama_token_to_piece(llm.vocab, *room, to, 256, 0, false));
            std::io::stdout().write_all(&piece[..usize::try_from(size)?])?;
            count = 1;
        }

        let mut stats = abi::speculative_stats::default();
        let mut info = abi::speculative_info::default();
        check(call!(runtime, abi::speculative_get_stats(llm.handle, 0, &mut stats)))?;
        check(call!(runtime, abi::speculative_get_info(llm.handle, &mut info)))?;
        println!("\n{} of {} drafted tokens accepted", stats.accepted, stats.drafted);
        eprintln!("kernel: {}", message(info.kernel));
        call!(llama, other::llama_sampler_free(sampler));
        call!(runtime, abi::speculative_free(llm.handle));
    }
    Ok(())
}

fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let outcome = match arguments.as_slice() {
        [ours, llama, rest @ ..] if rest.len() >= 2 => {
            let rest: Vec<_> = rest.iter().flat_map(|text| CString::new(text.as_str())).collect();
            unsafe { run(Path::new(ours), Path::new(llama), &rest) }
        }
        _ => {
            Err("arguments: LIBSPECULATIVE LIBLLAMA MODEL.gguf PROMPT [KINDS [DRAFT.gguf]]".into())
        }
    };
    if let Err(error) = outcome {
        eprintln!("{error}");
        process::exit(1);
    }
}
