; A location in another function's subprogram costs the debug info, and not the module.
; RUN: %opt -S %s 2>&1 | FileCheck %s

; CHECK: warning: ignoring invalid debug info: in @f: its location is in another function
; CHECK: define void @f() {
; CHECK-NOT: !dbg
define void @f() !dbg !3 {
  ret void, !dbg !DILocation(line: 1, scope: !4)
}

!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2)
!2 = !DIFile(filename: "a.c", directory: "/")
!3 = distinct !DISubprogram(name: "f", spFlags: DISPFlagDefinition, unit: !1)
!4 = distinct !DISubprogram(name: "g", spFlags: DISPFlagDefinition, unit: !1)
