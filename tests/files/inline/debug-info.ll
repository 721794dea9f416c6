; RUN: %opt -passes=inline -verify-each -S %s | FileCheck %s
; RUN: %opt -strip-debug -S %s | FileCheck --check-prefix=STRIPPED %s
; STRIPPED-NOT: {{!dbg|#dbg|!DI}}
; STRIPPED: define i32 @caller(
; STRIPPED-NOT: {{!dbg|#dbg|!DI}}

define internal i32 @callee(i32 %x) !dbg !4 {
    #dbg_value(i32 %x, !6, !DIExpression(), !DILocation(line: 1, scope: !4))
  %result = add i32 %x, 1, !dbg !DILocation(line: 2, scope: !4)
  ret i32 %result, !dbg !DILocation(line: 3, scope: !4)
}

; CHECK-LABEL: define i32 @caller(
; CHECK-NEXT: #dbg_value(i32 %y, [[OWN:![0-9]+]],
; CHECK-NEXT: #dbg_value(i32 %y, [[PARAM:![0-9]+]],
; CHECK-NEXT: add i32 %y, 1, !dbg [[ADD:![0-9]+]]
; CHECK-DAG: [[OWN]] = !DILocalVariable(name: "y"
; CHECK-DAG: [[PARAM]] = !DILocalVariable(name: "x"
; CHECK-DAG: [[SITE:![0-9]+]] = distinct !DILocation(line: 11,
; CHECK-DAG: [[ADD]] = !DILocation(line: 2, scope: {{.*}}, inlinedAt: [[SITE]])
define i32 @caller(i32 %y) !dbg !5 {
    #dbg_value(i32 %y, !7, !DIExpression(), !DILocation(line: 10, scope: !5))
  %result = call i32 @callee(i32 %y), !dbg !DILocation(line: 11, scope: !5)
  ret i32 %result, !dbg !DILocation(line: 12, scope: !5)
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(name: "callee", file: !1, line: 1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!5 = distinct !DISubprogram(name: "caller", file: !1, line: 10, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!6 = !DILocalVariable(name: "x", arg: 1, scope: !4)
!7 = !DILocalVariable(name: "y", arg: 1, scope: !5)
