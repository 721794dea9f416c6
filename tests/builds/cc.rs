//! The clang driver.

use crate::project::Project;

const HELLO: &str = "#include <stdio.h>\nint main(void) { int sum = 0; for (int i = 1; i < 5; i++) sum += i; printf(\"%d\\n\", sum); }\n";

/// Builds one source through ferropt, and gives the project with the program `a.out`.
fn build(name: &str, flags: &str, source: &str) -> Project {
    let project = Project::new(&[(name, source)]);
    let compiler = if name.ends_with(".cpp") { "ferropt-cxx" } else { "ferropt-cc" };
    project.ok(&format!("{compiler} -O2 {flags} {name}"));
    assert_eq!(project.take_log(), format!("ferropt -O2: {name}\n"));
    project
}

#[test]
fn always_inline_definitions_need_no_symbol() {
    let source = "#include <string>\n#include <cstdio>\n\
        extern inline __attribute__((gnu_inline, always_inline)) int twice(int x) { return 2 * x; }\n\
        int main(int argc, char **) { std::string text(twice(argc), 'x'); text += \"y\"; std::puts(text.c_str()); }";
    assert_eq!(build("a.cpp", "", source).ok("./a.out"), "xxy\n");
}

#[test]
fn c99_inline_needs_no_external_definition() {
    let source = "inline int next(int x) { return x + 1; }\nint main(int argc, char **argv) { return next(argc); }";
    assert_eq!(build("a.c", "-std=c99", source).run("./a.out").code, Some(2));
}

#[test]
fn an_immediate_operand_comes_from_an_inlined_argument() {
    let source = "static inline __attribute__((always_inline)) void mark(int n) { __asm__ volatile(\"// mark %c0\" : : \"i\"(n)); }\n\
        int main(void) { mark(42); }";
    assert!(build("a.c", "-S", source).read("a.s").contains("mark 42"));
}

#[test]
fn loops_are_vectorized_unless_that_is_turned_off() {
    let source = "void scale(float *p, int n) { for (int i = 0; i < n; i++) p[i] *= 3; }";
    let is_vectorized = |flags| build("a.c", flags, source).read("a.s").contains("mulps");
    assert!(is_vectorized("-S") && !is_vectorized("-S -fno-vectorize"));
}

#[test]
fn an_error_attribute_fires_only_in_live_code() {
    let source = "void bad(void) __attribute__((error(\"too large\")));\n\
        static inline __attribute__((always_inline)) void check(int n) { if (n > 8) bad(); }\n\
        int main(void) { check(SIZE); }";
    let outcome = build("a.c", "-DSIZE=4", source).run("ferropt-cc -O2 -DSIZE=9 -c a.c");
    assert!(outcome.code == Some(1) && outcome.err.contains("too large"), "{}", outcome.err);
}

#[test]
fn fortify_detects_an_overflow() {
    let source = "#include <string.h>\n#include <stdio.h>\n\
        static void copy(char *to, const char *from) { strcpy(to, from); }\n\
        int main(int argc, char **argv) { char small[8]; copy(small, argv[1]); puts(small); }";
    let project = build("a.c", "-D_FORTIFY_SOURCE=2", source);
    assert_eq!(project.ok("./a.out fits"), "fits\n");
    assert!(project.run("./a.out does-not-fit").err.contains("buffer overflow detected"));
}

#[test]
fn constant_p_sees_inlined_arguments() {
    let source = "static inline int known(int x) { return __builtin_constant_p(x); }\n\
        int main(int argc, char **argv) { return 10 * known(7) + known(argc); }";
    assert_eq!(build("a.c", "", source).run("./a.out").code, Some(10));
}

#[test]
fn expect_decides_the_layout() {
    let source = "void rare(void), usual(void);\nint f(int x) { if (__builtin_expect(x, HINT)) rare(); else usual(); return x; }";
    let is_usual_first = |flags| {
        let assembly = build("a.c", flags, source).read("a.s");
        assembly.find("usual") < assembly.find("rare")
    };
    assert!(is_usual_first("-S -DHINT=0") && !is_usual_first("-S -DHINT=1"));
}

#[test]
fn jobs_that_need_llvm_passes_go_to_plain_clang() {
    let project = Project::new(&[("a.c", HELLO)]);
    for flags in [
        "-O0",
        "-O2 -fsanitize=address",
        "-O2 --coverage",
        "-O2 -fprofile-generate",
        "-O2 -fprofile-instr-generate",
        "-O2 -finstrument-functions",
        "-O2 -fenable-matrix",
        "-O2 -mllvm -inline-threshold=1",
        "-O2 -flto",
        "-O2 -pg",
    ] {
        project
            .ok(&format!("clang-22 {flags} -c a.c && mv a.o plain.o && ferropt-cc {flags} -c a.c && cmp a.o plain.o"));
        assert!(project.take_log().starts_with("plain clang ("), "{flags}");
    }
}

#[test]
fn coroutines_are_lowered_by_clang() {
    let source = "#include <coroutine>\n\
        struct Task { struct promise_type { Task get_return_object() { return {}; }\n\
          std::suspend_never initial_suspend() { return {}; } std::suspend_never final_suspend() noexcept { return {}; }\n\
          void return_void() {} void unhandled_exception() {} }; };\n\
        int seen; Task run() { seen = 5; co_return; }\nint main() { run(); return seen; }";
    let project = Project::new(&[("a.cpp", source)]);
    for rest in ["", "-c -MD && grep -q coroutine a.d && clang++-22 a.o"] {
        assert_eq!(project.run(&format!("ferropt-cxx -O2 -std=c++20 a.cpp {rest} && ./a.out")).code, Some(5));
        assert!(project.take_log().contains("uses coroutines"));
    }
}

#[test]
fn depfiles_diagnostics_and_statuses_are_clangs() {
    let project = Project::new(&[
        ("in dir/a $b.c", "#include \"a.h\"\nint f(void) { int unused; return N; }\n"),
        ("in dir/a.h", "#define N 1\n"),
        ("broken.c", "int f(void) { return missing; }\n"),
    ]);
    for line in [
        "-O2 -Wall -MMD -c 'in dir/a $b.c' -o out.o -Lunused && cat out.d",
        "-O2 -Wall -Werror -c 'in dir/a $b.c'",
        "-O2 -c broken.c 'in dir/a $b.c' || { status=$?; ls *.o; rm *.o; exit $status; }",
        "-O2 -c absent.c",
        "-O2 -E -P 'in dir/a $b.c'",
    ] {
        let [ours, theirs] = ["ferropt cc clang-22", "clang-22"]
            .map(|compiler| project.run(&format!("touch broken.o out.o; {compiler} {line}")));
        assert_eq!((ours.code, ours.out, ours.err), (theirs.code, theirs.out, theirs.err), "{line}");
    }
}

#[test]
fn several_sources_compile_and_link() {
    let project =
        Project::new(&[("a.c", HELLO), ("b.c", "int other(void) { return 1; }"), ("c.s", ""), ("flags", "-O3 -g")]);
    assert_eq!(project.ok("ferropt-cc @flags a.c b.c c.s -Wl,-z,noexecstack -o program && ./program"), "10\n");
    assert_eq!(project.take_log(), "ferropt -O3: a.c\nferropt -O3: b.c\n");
    assert!(project.ok("ferropt-cc -Os -S -o - -x c - < b.c").contains("other:"));
    assert_eq!(project.run("ferropt-cc -O2 b.c").code, Some(1));
}

#[test]
fn a_missing_clang_gets_advice() {
    let project = Project::new(&[("a.c", HELLO)]);
    for compiler in ["no-such-clang", "true"] {
        let outcome = project.run(&format!("FERROPT_CLANG={compiler} ferropt-cc -O2 -c a.c"));
        assert!(outcome.code == Some(1) && outcome.err.contains("apt install clang-22"), "{}", outcome.err);
    }
}

#[test]
fn one_source_gives_the_same_object_alone_as_among_others() {
    let project = Project::new(&[("a.c", HELLO), ("b.c", "int other(void) { return 1; }"), ("c.s", "")]);
    let flags = "-O2 -g -fPIC -ffunction-sections -Wa,--noexecstack -MD -c";
    project.ok(&format!("ferropt-cc {flags} a.c b.c && mv a.o among.o && mv a.d among.d && ferropt-cc {flags} a.c"));
    project.ok("cmp a.o among.o && cmp a.d among.d");
    assert_eq!(project.take_log(), "ferropt -O2: a.c\nferropt -O2: b.c\nferropt -O2: a.c\n");
    for odd in ["-c c.s -Qunused-arguments", "-c -x c - < a.c -o in.o", "-c a.c -o /dev/null", "-c a.c -o - > out.o"] {
        assert_eq!(project.ok(&format!("ferropt-cc -O2 {odd} 2>&1")), "", "{odd}");
    }
    assert_eq!(
        project.ok("llvm-nm-22 -j in.o out.o | grep -c main; head -qc4 c.o in.o out.o"),
        "2\n\x7fELF\x7fELF\x7fELF"
    );
    assert_eq!(project.ok("ls -A | grep -c tmp || true"), "0\n");
}

#[test]
fn one_source_keeps_the_back_ends_diagnostics_whole() {
    let source = "void bad(void) __attribute__((error(\"no\")));\nvoid f(void) { bad(); }\n";
    let project = Project::new(&[("a.c", source), ("a.o", "stale")]);
    let ours = project.run("ferropt-cc -O2 -c a.c");
    assert!(project.take_log().starts_with("ferropt -O2") && !project.path("a.o").exists());
    let theirs = project.run("clang-22 -O2 -c a.c");
    assert_eq!((ours.code, ours.err), (theirs.code, theirs.err));
}

#[test]
fn one_source_may_use_the_standard_streams_and_split_its_debug_info() {
    let project = Project::new(&[("a.c", HELLO)]);
    assert_eq!(project.ok("ferropt-cc -O2 -MMD -MF - -c a.c && clang-22 a.o && ./a.out"), "a.o: a.c\n10\n");
    assert_eq!(project.ok("cat a.c | ferropt-cc -O2 -x c -c /dev/stdin -o b.o && clang-22 b.o && ./a.out"), "10\n");
    assert!(project.ok("ferropt-cc -O2 -g -gsplit-dwarf -c a.c && llvm-dwarfdump-22 a.dwo").contains("\"main\""));
    assert_eq!(project.take_log().matches("ferropt -O2").count(), 3);
}

#[test]
fn a_clang_that_cannot_load_the_plugin_still_works() {
    let without_plugins = "#!/bin/bash\nexec clang-22 \"${@/#-fpass-plugin=*/-fpass-plugin=absent.so}\"\n";
    let project = Project::new(&[("a.c", HELLO), ("clang", without_plugins)]);
    assert_eq!(project.ok("chmod +x clang; ferropt cc ./clang -O2 -c a.c 2>&1 && clang-22 a.o && ./a.out"), "10\n");
    assert_eq!(project.take_log(), "ferropt -O2: a.c\n");
}

#[test]
fn a_recorded_command_line_is_the_users() {
    let project = Project::new(&[("a.c", HELLO)]);
    for flags in ["-g -grecord-command-line", "-frecord-command-line"] {
        let recorded =
            project.ok(&format!("ferropt-cc -O2 {flags} -c a.c && llvm-strings-22 a.o | grep record-command"));
        assert!(!recorded.contains("-Xclang"), "{recorded}");
    }
}
