//! `cargo ferropt`.

use crate::project::Project;

const MAIN: &str = r#"
fn main() {
    let caught = std::panic::catch_unwind(|| numbers::pick(std::hint::black_box(9))).is_err();
    println!("{} {} {} {caught} {}", numbers::pick(2), macros::seven!(), env!("MADE"), cfg!(mine));
}

#[test]
fn picks() {
    assert_eq!(numbers::pick(3), 9);
}
"#;

const NUMBERS: &str = r#"
#[inline(never)]
pub fn pick(index: usize) -> usize {
    (0..5).map(|n| n * n).collect::<Vec<_>>()[index]
}

#[unsafe(no_mangle)]
pub extern "C" fn pick_for_c(index: usize) -> usize {
    pick(index)
}
"#;

const MACROS: &str =
    "#[proc_macro]\npub fn seven(_: proc_macro::TokenStream) -> proc_macro::TokenStream { \"7\".parse().unwrap() }";

fn workspace(crate_types: &str, profile: &str) -> Project {
    let package = |name: &str, rest: &str| format!("[package]\nname = '{name}'\nedition = '2024'\n{rest}\n");
    let dependencies = "[dependencies]\nnumbers.path = 'numbers'\nmacros.path = 'macros'";
    Project::new(&[
        ("Cargo.toml", &package("app", &format!("{dependencies}\n[workspace]\n[profile.release]\n{profile}"))),
        ("build.rs", "fn main() { println!(\"cargo::rustc-env=MADE=yes\\ncargo::rustc-check-cfg=cfg(mine)\"); }"),
        ("src/main.rs", MAIN),
        ("numbers/Cargo.toml", &package("numbers", &format!("[lib]\ncrate-type = {crate_types}"))),
        ("numbers/src/lib.rs", NUMBERS),
        ("macros/Cargo.toml", &package("macros", "[lib]\nproc-macro = true")),
        ("macros/src/lib.rs", MACROS),
        ("caller.c", "long pick_for_c(long);\nint main(void) { return pick_for_c(4); }"),
    ])
}

#[test]
fn builds_runs_and_tests_in_a_folder_of_its_own() {
    let project = workspace("['lib']", "opt-level = 2");
    let run = "RUSTFLAGS='--cfg mine' cargo ferropt run -q --release";
    assert_eq!(project.ok(run), "4 7 yes true true\n");
    assert_eq!(project.take_log(), "ferropt default<O2>: numbers\nferropt default<O2>: app\n");
    assert!(project.path("target/ferropt/release/app").exists() && !project.path("target/release").exists());

    project.write("src/main.rs", &MAIN.replace("pick(2)", "pick(1)"));
    assert_eq!(project.ok(run), "1 7 yes true true\n");
    assert_eq!(project.take_log(), "ferropt default<O2>: app\n");
    assert!(project.ok("RUSTFLAGS='--cfg mine' cargo ferropt test -q --release").contains("1 passed"));
}

#[test]
fn plain_artifacts_in_a_build_folder_are_not_taken_for_optimized_ones() {
    let project = workspace("['lib']", "");
    project.ok("export CARGO_BUILD_BUILD_DIR=$PWD/between; cargo build -q --release -p numbers; \
                mkdir elsewhere; cd elsewhere; cargo ferropt build -q --release -p numbers -m ../Cargo.toml");
    assert_eq!(project.take_log(), "ferropt default<O3>: numbers\n");
    assert!(project.path("between/ferropt/release").exists());
}

#[test]
fn fat_lto_optimizes_the_whole_program() {
    // Without debug info, it is compiled in parts, the standard library's aliases among them.
    for debug in [true, false] {
        let project = workspace("['lib']", &format!("lto = 'fat'\ndebug = {debug}"));
        assert_eq!(project.ok("cargo ferropt run -q --release"), "4 7 yes true false\n");
        assert!(project.take_log().contains("ferropt lto<O3>: app"));
    }
}

#[test]
fn libraries_for_c_hold_machine_code() {
    let project = workspace("['lib', 'cdylib', 'staticlib']", "");
    project.ok("cargo ferropt build -q --release -p numbers --target-dir out");
    assert_eq!(project.take_log(), "ferropt default<O3>: numbers\n");
    for library in ["libnumbers.so", "libnumbers.a"] {
        assert_eq!(project.run(&format!("cc caller.c $PWD/out/ferropt/release/{library} && ./a.out")).code, Some(16));
    }
}

#[test]
fn instrumented_crates_go_to_plain_rustc() {
    let project = workspace("['lib']", "");
    let outcome = project.run("RUSTFLAGS=-Cinstrument-coverage cargo ferropt run -q --release && ls *.profraw");
    assert_eq!(outcome.code, Some(0), "{}", outcome.err);
    assert!(outcome.err.contains("ferropt: app goes to plain rustc: -C instrument-coverage"), "{}", outcome.err);
}

/// Far-apart functions that share private state, and enough code between them to be compiled in parts.
fn large_crate() -> String {
    let step = |number: u64| {
        format!(
            "#[inline(never)] fn step{number}(seed: u64) -> u64 {{\n\
               CALLS.fetch_add(1, Relaxed); DEPTH.set(DEPTH.get() + 1);\n\
               let words: Vec<String> = (0..3).map(|n| format!(\"{{}}-{number}\", NAMES[(seed as usize + n) % 2])).collect();\n\
               seed + words.iter().filter(|word| word.ends_with(\"-{number}\")).count() as u64 }}\n"
        )
    };
    let steps: String = (0..100).map(|number| format!("step{number}, ")).collect();
    format!(
        "use std::sync::atomic::{{AtomicU64, Ordering::Relaxed}};\n\
         static CALLS: AtomicU64 = AtomicU64::new(0);\nstatic NAMES: [&str; 2] = [\"even\", \"odd\"];\n\
         thread_local!(static DEPTH: std::cell::Cell<u64> = const {{ std::cell::Cell::new(0) }});\n\
         #[used] #[unsafe(link_section = \".init_array\")] static START: extern \"C\" fn() = start;\n\
         extern \"C\" fn start() {{ CALLS.fetch_add(1000, Relaxed); }}\n{}\
         pub fn run() -> [u64; 3] {{\n\
           [std::hint::black_box([{steps}]).iter().fold(0, |seed, step| step(seed)), CALLS.load(Relaxed), DEPTH.get()] }}\n",
        (0..100).map(step).collect::<String>()
    )
}

#[test]
fn large_crates_are_compiled_in_parts_that_share_their_state() {
    let project = workspace("['lib']", "debug = 'line-tables-only'");
    project.write("numbers/src/lib.rs", &large_crate());
    project.write("src/own.rs", &large_crate());
    project.write("src/main.rs", "mod own;\nfn main() { println!(\"{:?} {:?}\", numbers::run(), own::run()); }");
    assert_eq!(project.ok("cargo ferropt run -q --release"), "[300, 1100, 100] [300, 1100, 100]\n");
    let members = project.ok("llvm-ar-22 t target/ferropt/release/build/numbers/*/out/libnumbers-*.rlib");
    assert!(members.contains(".01.rcgu.o"), "{members}");
    project.ok("cargo ferropt build -q --release -j1 --target-dir again; cmp {target,again}/ferropt/release/app");
}
