//! The command line's conventions: arguments, errors, and what happens to files.

use std::fs;
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

const SOURCE: &str = "define i32 @f(i32 %x) {\n  %slot = alloca i32\n  store i32 %x, ptr %slot\n  \
                      %y = load i32, ptr %slot\n  ret i32 %y\n}\n";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("in.ll", SOURCE);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ferropt"));
        command.args(args).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    fn run(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    /// The standard output and the standard error of a run that succeeds.
    fn ok(&self, args: &[&str]) -> (String, String) {
        let output = self.run(args);
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{args:?}: {errors}");
        (String::from_utf8(output.stdout).unwrap(), errors)
    }

    fn refusal(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{args:?}");
        String::from_utf8(output.stderr).unwrap()
    }
}

#[test]
fn every_spelling_of_a_pipeline_gives_the_same() {
    let folder = Folder::new();
    folder.write("args", "\u{feff}-passes='sroa, globaldce'\r\n-S\r\n");
    let expected = folder.ok(&["-passes=sroa", "-S", "in.ll"]).0;
    assert!(expected.contains("ret i32 %x"));
    for args in [
        &["--passes", "function(sroa)", "-S", "in.ll"][..],
        &["-p", "module(require<aa>,function(sroa<modify-cfg>))", "in.ll", "-S", "-o", "-"],
        &["-sroa", "-globaldce", "-j2", "-S", "in.ll"],
        &["-p=sroa", "-j", "3", "--S", "--", "in.ll"],
        &["@args", "in.ll"],
    ] {
        assert_eq!(folder.ok(args).0, expected, "{args:?}");
    }
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let folder = Folder::new();
    let expected = folder.ok(&["-O2", "-S", "in.ll"]).0;
    folder.write("in.ll", &format!("\u{feff}{}", SOURCE.replace('\n', "\r\n")));
    assert_eq!(folder.ok(&["-O2", "-S", "in.ll"]).0, expected);
}

#[test]
fn empty_input_is_an_empty_module() {
    assert!(Folder::new().ok(&["-O2", "-S"]).0.starts_with("; ModuleID = '<stdin>'"));
}

#[test]
fn mistakes_get_suggestions_and_leave_the_output_alone() {
    let folder = Folder::new();
    folder.write("out.ll", "precious");
    for (word, advice) in [
        ("-passes=instcombin", "did you mean 'instcombine'?"),
        ("-time-pases", "did you mean '-time-passes'?"),
        ("-passes=sroa<fast>", "unknown parameter 'fast'"),
        ("-passes=function(globaldce)", "works on the whole module"),
        ("-print-after=sora", "did you mean 'sroa'?"),
        ("-j0", "'0'"),
    ] {
        let message = folder.refusal(&[word, "in.ll", "-S", "-o", "out.ll"]);
        assert!(message.contains(advice), "{message}");
    }
    assert!(folder.refusal(&["-O2", "-passes=sroa", "in.ll"]).contains("cannot be combined"));
    assert!(folder.refusal(&["missing.ll", "-o", "out.ll"]).contains("cannot read missing.ll"));
    assert_eq!(folder.read("out.ll"), "precious");
}

#[test]
fn a_syntax_error_has_a_place_and_a_caret() {
    let folder = Folder::new();
    folder.write("in.ll", "define void @f() {\r\n  rte void\r\n}\r\n");
    let message = folder.refusal(&["in.ll", "-o", "in.ll"]);
    assert!(message.starts_with("in.ll:2:3: error: ") && message.ends_with("\n  rte void\n  ^\n"), "{message}");
    assert!(folder.read("in.ll").contains("rte"));
}

#[test]
fn invalid_input_is_refused() {
    let folder = Folder::new();
    folder.write("in.ll", "define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 1, 1\n  ret i32 %a\n}\n");
    assert!(folder.refusal(&["-S", "in.ll"]).contains("invalid IR"));
    assert!(folder.ok(&["-S", "-disable-verify", "in.ll"]).0.contains("%a = add i32 %b, 1"));
}

#[test]
fn output_replaces_the_file_behind_a_link_and_keeps_its_mode() {
    let folder = Folder::new();
    let (input, link) = (folder.0.path().join("in.ll"), folder.0.path().join("link.ll"));
    fs::set_permissions(&input, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("in.ll", &link).unwrap();
    folder.ok(&["-sroa", "-S", "in.ll", "-o", "link.ll"]);
    assert!(link.is_symlink() && folder.read("in.ll").contains("ret i32 %x"));
    assert_eq!(fs::metadata(input).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 2);
}

#[test]
fn devices_are_written_in_place() {
    let folder = Folder::new();
    assert_eq!(folder.ok(&["in.ll", "-o", "/dev/null"]), (String::new(), String::new()));
    assert!(!fs::metadata("/dev/null").unwrap().is_file());
    assert!(folder.refusal(&["in.ll", "-o", "/dev/full"]).contains("cannot write /dev/full"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::new();
    folder.write("in.ll", &(0..20_000).map(|index| format!("@g{index} = global i32 0\n")).collect::<String>());
    let mut child = folder.command(&["-S", "in.ll"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0));
}

#[test]
fn the_target_can_be_replaced() {
    let folder = Folder::new();
    let text = folder.ok(&["-S", "-mtriple=aarch64-linux-gnu", "-data-layout", "e-i32:64", "in.ll"]).0;
    assert!(text.contains("target triple = \"aarch64-") && text.contains("alloca i32, align 8"), "{text}");
}

#[test]
fn dumps_name_the_pass_and_the_function() {
    let folder = Folder::new();
    let run = |flag| folder.ok(&["-passes=sroa,dce", "-disable-output", flag, "in.ll"]).1;
    let before = run("-print-before=sroa");
    assert!(before.starts_with("; *** IR Dump Before sroa on f ***") && before.contains("alloca"));
    let changed = run("-print-changed");
    assert!(changed.contains("After sroa on f") && !changed.contains("dce") && !changed.contains("alloca"));
    assert_eq!(
        run("-opt-bisect-limit=1"),
        "BISECT: running pass (1) sroa on f\nBISECT: NOT running pass (2) dce on f\n"
    );
    assert!(run("-time-passes").contains("critical path"));
}

#[test]
fn optnone_is_left_alone() {
    let folder = Folder::new();
    folder.write("in.ll", &SOURCE.replace(") {", ") noinline optnone {"));
    assert!(folder.ok(&["-O2", "-S", "in.ll"]).0.contains("alloca"));
}

#[test]
fn levels_refuse_what_needs_lowering() {
    let folder = Folder::new();
    folder.write("in.ll", &SOURCE.replace(") {", ") presplitcoroutine {"));
    let message = folder.refusal(&["-O2", "-S", "in.ll"]);
    assert!(message.contains("coroutines") && message.contains("coro-split"), "{message}");
}

#[test]
fn information_goes_to_the_standard_output() {
    let folder = Folder::new();
    assert_eq!(folder.ok(&["--version"]).0, concat!("ferropt ", env!("CARGO_PKG_VERSION"), "\n"));
    assert!(folder.ok(&["-help"]).0.contains("--print-after"));
    assert!(folder.ok(&["-print-passes"]).0.lines().any(|line| line.starts_with("sroa ")));
    assert!(folder.ok(&["--completions", "bash"]).0.contains("--verify-each"));
}

#[test]
fn a_run_that_is_killed_while_writing_leaves_nothing() {
    let folder = Folder::new();
    folder.write("in.ll", &(0..20_000).map(|index| format!("@g{index} = global i32 0\n")).collect::<String>());
    folder.write("out.ll", "precious");
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -c 0; ulimit -f 64; exec \"$0\" -S in.ll -o out.ll", env!("CARGO_BIN_EXE_ferropt")]);
    assert_eq!(limited.current_dir(folder.0.path()).output().unwrap().status.code(), None);
    assert_eq!((folder.read("out.ll").as_str(), fs::read_dir(folder.0.path()).unwrap().count()), ("precious", 2));
}

#[test]
fn a_new_file_has_the_usual_mode() {
    let folder = Folder::new();
    folder.ok(&["in.ll", "-o", "out.bc"]);
    let mode = |name| fs::metadata(folder.0.path().join(name)).unwrap().permissions().mode();
    assert_eq!(mode("out.bc"), mode("in.ll"));
}

#[test]
fn the_layout_of_text_changes_nothing() {
    let folder = Folder::new();
    let (first, second) = ("define void @f() {\n  ret void", "define void @g() {\n  ret void\n}\n");
    folder.write("in.ll", &format!("{first}\n}}\ndeclare void @h()\n{second}"));
    let expected = folder.ok(&["-S", "in.ll"]).0;
    for text in [
        format!("{first} }}\ndeclare void @h()\n{second}"),
        format!("{first}\n}}\ndeclare void @h() {second}"),
        format!("{first} /*\n}}\n*/\n}}\ndeclare void @h(\n)\n{second}"),
    ] {
        folder.write("in.ll", &text);
        assert_eq!(folder.ok(&["-S", "in.ll"]).0, expected, "{text}");
    }
}

/// With a small stack, a short chain shows recursion as a long one would.
#[test]
fn long_chains_do_not_overflow_the_stack() {
    let links = (0..4000).map(|i| {
        let j = i + 1;
        format!("b{i}:\n%x{j} = mul i32 %x{i}, %y\n%c{i} = call i1 @more()\nbr i1 %c{i}, label %b{j}, label %out\n")
    });
    let nodes: String = (0..4000).map(|i| format!("!{i} = !{{!{}}}\n", i + 1)).collect();
    let code: String = links.collect();
    let folder = Folder::new();
    folder.write(
        "in.ll",
        &format!(
            "declare i1 @more()\ndefine i32 @f(i32 %x0, i32 %y) {{\n{code}b4000:\nret i32 %x4000\nout:\nret i32 0\n}}\n\
             !chain = !{{!0}}\n{nodes}!4000 = !{{}}\n"
        ),
    );
    let script = "ulimit -s 384; \"$0\" -j1 -O2 in.ll -o out.bc && \"$0\" -j1 -S out.bc";
    let mut limited = Command::new("sh");
    let output =
        limited.args(["-c", script, env!("CARGO_BIN_EXE_ferropt")]).current_dir(folder.0.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(String::from_utf8_lossy(&output.stdout).contains("!4000 = !{}"));
}
