//! Remarks, bisection and the report.

use crate::project::Project;

const MODULE: &str = r#"
define internal i32 @"<script>document.title='run'</script>"(i32 %x) {
  %y = add i32 %x, 1
  ret i32 %y
}

define i32 @first(i32 %x) {
  %y = add i32 %x, 0
  ret i32 %y
}

define i32 @second(i32 %x, i1 %c) {
"<b>entry":
  %slot = alloca i32
  store i32 %x, ptr %slot
  br i1 %c, label %call, label %done
call:
  %y = call i32 @"<script>document.title='run'</script>"(i32 %x)
  store i32 %y, ptr %slot
  br label %done
done:
  %z = load i32, ptr %slot
  ret i32 %z
}
"#;

#[test]
fn bisection_names_the_pass_and_the_function() {
    let project = Project::new(&[("in.ll", MODULE)]);
    let verdict =
        project.ok("ferropt bisect -passes=instsimplify,sroa,dce -S in.ll -o out.ll -- grep -q alloca out.ll");
    assert!(verdict.starts_with("the first bad pass is (8) sroa on second\n"), "{verdict}");
    assert!(project.run("ferropt bisect -O2 in.ll -o out.bc -- true").err.contains("nothing to find"));
    assert!(project.run("ferropt bisect -O2 in.ll -o in.ll -- true").err.contains("must be another file"));
}

#[test]
fn llvm_reads_the_remarks() {
    let project = Project::new(&[("in.ll", MODULE)]);
    let shown = project.run("ferropt -O2 in.ll -disable-output -pass-remarks=inl.ne -pass-remarks-output=out.yaml").err;
    assert!(shown.starts_with("remark: ") && shown.contains("second"), "{shown}");
    let counts = project.ok(
        "llvm-remarkutil-22 count --parser=yaml --count-by=remark-name --group-by=function --pass-name=inline out.yaml",
    );
    assert!(counts.contains("second,1"), "{counts}");
}

#[test]
fn the_report_shows_names_as_text() {
    let project = Project::new(&[("in.ll", MODULE)]);
    project.ok("ferropt -O2 in.ll -disable-output -report out.html -filter-print-funcs=second");
    let page =
        project.ok("chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
         --disable-component-update --disable-sync --user-data-dir=profile $( ((EUID)) || echo --no-sandbox ) \
         --dump-dom file://$PWD/out.html");
    assert!(page.contains("<title>ferropt: in.ll</title>") && !page.contains("<script") && !page.contains("<b>"));
    for part in
        ["&lt;script&gt;document", "Time per pass", "<summary>sroa", "<del>  %slot = alloca", "&lt;b&gt;entry</text>"]
    {
        assert!(page.contains(part), "the page lacks {part}");
    }
}
