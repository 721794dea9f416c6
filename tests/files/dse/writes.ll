; RUN: %opt -passes=dse -S %s | %snapshot | FileCheck %s
target datalayout = "e-n8:16:32:64"

declare void @keep(ptr)
declare void @may_throw() memory(none)
declare noalias ptr @malloc(i64)
declare void @free(ptr)

; CHECK-LABEL: @overwritten_on_both_paths(
; CHECK-NEXT: br
define void @overwritten_on_both_paths(ptr %p, i1 %c) {
  store i32 0, ptr %p
  br i1 %c, label %whole, label %halves
whole:
  store i64 1, ptr %p
  ret void
halves:
  %high = getelementptr i8, ptr %p, i64 2
  store i16 2, ptr %p
  store i16 3, ptr %high
  ret void
}

; CHECK-LABEL: @overwritten_on_one_path(
; CHECK-NEXT: store i32 0
define void @overwritten_on_one_path(ptr %p, i1 %c) {
  store i32 0, ptr %p
  br i1 %c, label %again, label %exit
again:
  store i32 1, ptr %p
  br label %exit
exit:
  ret void
}

; CHECK-LABEL: @unwinding(
; CHECK-NEXT: store i32 1, ptr %p
; CHECK-NEXT: call void @may_throw
define void @unwinding(ptr %p, ptr noalias dead_on_unwind %result) {
  store i32 1, ptr %p
  store i32 1, ptr %result
  call void @may_throw()
  store i32 2, ptr %p
  store i32 2, ptr %result
  ret void
}

; CHECK-LABEL: @end_of_life(
; CHECK-NOT: store
; CHECK: ret
define void @end_of_life(ptr %heap) {
  %slot = alloca i32
  call void @keep(ptr %slot)
  store i32 1, ptr %heap
  call void @free(ptr %heap)
  store i32 2, ptr %slot
  ret void
}

; The next iteration writes another element.
; CHECK-LABEL: @moving_address(
; CHECK: store i32 1
; CHECK: store i32 2
define void @moving_address(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %at = getelementptr i32, ptr %p, i64 %i
  store i32 1, ptr %at
  call void @may_throw() nounwind
  %done = icmp eq i64 %i, %n
  br i1 %done, label %exit, label %body
body:
  store i32 2, ptr %at
  %next = add i64 %i, 1
  br label %loop
exit:
  ret void
}

; CHECK-LABEL: @trimmed(
; CHECK: [[REST:%.*]] = getelementptr inbounds i8, ptr %p, i64 8
; CHECK: @llvm.memset.p0.i64(ptr align 8 [[REST]], i8 0, i64 16,
define void @trimmed(ptr %p, i64 %x) {
  call void @llvm.memset.p0.i64(ptr align 8 %p, i8 0, i64 32, i1 false)
  %last = getelementptr i8, ptr %p, i64 24
  store i64 %x, ptr %p
  store i64 %x, ptr %last
  ret void
}

; CHECK-LABEL: @already_there(
; CHECK-NEXT: @calloc(i64 1, i64 %n)
; CHECK-NEXT: ret
define ptr @already_there(ptr %p, i64 %n) {
  %fresh = call ptr @malloc(i64 %n)
  call void @llvm.memset.p0.i64(ptr %fresh, i8 0, i64 %n, i1 false)
  %v = load i32, ptr %p
  store i32 %v, ptr %p
  ret ptr %fresh
}

; CHECK-LABEL: @observable(
; CHECK-COUNT-4: store
define void @observable(ptr %p, ptr %flag) {
  store volatile i32 0, ptr %p
  store i32 1, ptr %p
  store atomic i32 1, ptr %flag release, align 4
  store i32 2, ptr %p
  ret void
}
