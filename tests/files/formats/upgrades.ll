; RUN: %opt -S %s | FileCheck %s
; RUN: %opt %s | %opt -S | FileCheck %s

; CHECK: @folded = global { i32, i1, <2 x i8> } { i32 44, i1 true, <2 x i8> <i8 2, i8 6> }
@folded = global { i32, i1, <2 x i8> } { i32 zext (i8 trunc (i32 300 to i8) to i32), i1 fcmp olt (float 1.0, float 2.0), <2 x i8> mul (<2 x i8> <i8 1, i8 3>, <2 x i8> splat (i8 2)) }

; CHECK-LABEL: define i32 @old(ptr captures(none) %p, i32 %x) #0
define i32 @old(i32* nocapture %p, i32 %x) argmemonly readonly !dbg !3 {
  %slot = alloca [4 x i8]
  %bytes = getelementptr [4 x i8], [4 x i8]* %slot, i64 0, i64 0
; CHECK: call void @llvm.lifetime.start.p0(ptr %slot)
  call void @llvm.lifetime.start.p0i8(i64 4, i8* %bytes)
; A marker on anything but an alloca is dropped.
; CHECK-NEXT: call void @llvm.memset.p0.i64(ptr align 4 %bytes, i8 0, i64 4, i1 false)
  call void @llvm.lifetime.start.p0i8(i64 4, ptr %p)
  call void @llvm.memset.p0i8.i64(i8* %bytes, i8 0, i64 4, i32 4, i1 false)
; CHECK-NEXT: #dbg_value(i32 %x, ![[#]], !DIExpression(), ![[#]])
  call void @llvm.dbg.value(metadata i32 %x, metadata !4, metadata !DIExpression()), !dbg !5
; CHECK-NEXT: call i32 @llvm.ctlz.i32(i32 %x, i1 false)
  %zeros = call i32 @llvm.ctlz.i32(i32 %x)
; CHECK-NEXT: load i32, ptr %p, align 4, !tbaa ![[TAG:[0-9]+]]
  %loaded = load i32, i32* %p, !tbaa !6
; CHECK-NEXT: call i32 @llvm.umax.i32(
  %larger = call i32 @llvm.umax(i32 %zeros, i32 %loaded)
  ret i32 %larger
}

; CHECK-NOT: llvm.dbg.value
declare void @llvm.dbg.value(metadata, metadata, metadata)
declare void @llvm.lifetime.start.p0i8(i64, i8*)
declare void @llvm.memset.p0i8.i64(i8*, i8, i64, i32, i1)
declare i32 @llvm.ctlz.i32(i32)

; CHECK: attributes #0 = { memory(argmem: read) }
; CHECK: spFlags: DISPFlagLocalToUnit | DISPFlagDefinition
; CHECK: ![[TAG]] = !{![[INT:[0-9]+]], ![[INT]], i64 0}
!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C99, file: !2)
!2 = !DIFile(filename: "old.c", directory: "")
!3 = distinct !DISubprogram(name: "old", isLocal: true, unit: !1, type: !DISubroutineType(types: null))
!4 = !DILocalVariable(name: "x", scope: !3)
!5 = !DILocation(line: 1, scope: !3)
!6 = !{!"int", !7}
!7 = !{!"root"}
