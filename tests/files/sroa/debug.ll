; RUN: %opt -passes=sroa -S %s | FileCheck %s
; RUN: %opt -passes=sroa,dce -S %s | FileCheck %s --check-prefix=SALVAGE

; CHECK-NOT: alloca
; CHECK-DAG: #dbg_value(i32 %x, ![[PAIR:[0-9]+]], !DIExpression(DW_OP_LLVM_fragment, 0, 32)
; CHECK-DAG: #dbg_value(i32 %sum, ![[PAIR]], !DIExpression(DW_OP_LLVM_fragment, 32, 32)
; CHECK-DAG: #dbg_value(i32 %narrow, !{{[0-9]+}}, !DIExpression()
; SALVAGE: #dbg_value(!DIArgList(i64 %y, i64 %z), !{{[0-9]+}}, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_constu, 3, DW_OP_minus, DW_OP_LLVM_arg, 1, DW_OP_mul, DW_OP_LLVM_convert, 64, DW_ATE_unsigned, DW_OP_LLVM_convert, 32, DW_ATE_unsigned, DW_OP_stack_value)
define i32 @f(i32 %x, i64 %y, i64 %z) !dbg !3 {
  %pair = alloca { i32, i32 }
  %plain = alloca i32
    #dbg_declare(ptr %pair, !4, !DIExpression(), !8)
    #dbg_declare(ptr %plain, !5, !DIExpression(), !8)
  store i32 %x, ptr %pair
  %second = getelementptr i8, ptr %pair, i64 4
  %sum = add i32 %x, 1
  store i32 %sum, ptr %second
  %less = add i64 %y, -3
  %product = mul i64 %less, %z
  %narrow = trunc i64 %product to i32
  store i32 %narrow, ptr %plain
  %r = load i32, ptr %second
  ret i32 %r
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "f.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, type: !9, unit: !0, spFlags: DISPFlagDefinition)
!4 = !DILocalVariable(name: "pair", scope: !3, type: !6)
!5 = !DILocalVariable(name: "plain", scope: !3, type: !7)
!6 = !DICompositeType(tag: DW_TAG_structure_type, name: "pair", size: 64)
!7 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!8 = !DILocation(line: 1, scope: !3)
!9 = !DISubroutineType(types: !{})
