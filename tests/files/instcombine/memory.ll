; RUN: %opt -passes='instcombine<verify-fixpoint>' -S %s | FileCheck %s
target datalayout = "e-m:e-i64:64-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

%pair = type { i32, i32 }
@text = private constant [4 x i8] c"abc\00"

declare ptr @malloc(i64)
declare void @free(ptr)
declare i64 @strlen(ptr)
declare void @look(ptr readonly captures(none))
declare void @keep(ptr)

; CHECK-LABEL: @fields(
; CHECK-NEXT: [[ELEMENT:%.*]] = getelementptr inbounds %pair, ptr %p, i64 %i
; CHECK-NEXT: getelementptr inbounds nuw i8, ptr [[ELEMENT]], i64 4
define ptr @fields(ptr %p, i64 %i) {
  %r = getelementptr inbounds [8 x %pair], ptr %p, i64 0, i64 %i, i32 1
  ret ptr %r
}

; CHECK-LABEL: @forwarded(
; CHECK: ret i32 %v
define i32 @forwarded(ptr %p, i32 %v) {
  store i32 %v, ptr %p
  %next = getelementptr i8, ptr %p, i64 4
  store i32 0, ptr %next
  %r = load i32, ptr %p
  ret i32 %r
}

; CHECK-LABEL: @clobbered(
; CHECK: %r = load i32, ptr %p
define i32 @clobbered(ptr %p, ptr %q, i32 %v) {
  store i32 %v, ptr %p
  store i32 0, ptr %q
  %r = load i32, ptr %p
  ret i32 %r
}

; CHECK-LABEL: @unread(
; CHECK-NEXT: ret i1 false
define i1 @unread() {
  %p = call ptr @malloc(i64 8)
  %failed = icmp eq ptr %p, null
  store i64 1, ptr %p
  call void @free(ptr %p)
  ret i1 %failed
}

; CHECK-LABEL: @small_copy(
; CHECK-NEXT: load i64, ptr %q, align 1
; CHECK-NEXT: store i64
; CHECK-NEXT: call void @llvm.memcpy{{.*}} i1 true
define void @small_copy(ptr %p, ptr %q) {
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 8, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 8, i1 true)
  ret void
}

; CHECK-LABEL: @copy_of_immutable(
; CHECK-NEXT: call void @look(ptr %p)
define void @copy_of_immutable(ptr noalias readonly align 8 dereferenceable(24) %p) {
  %copy = alloca [24 x i8], align 8
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %p, i64 24, i1 false)
  call void @look(ptr %copy)
  ret void
}

; CHECK-LABEL: @copy_that_escapes(
; CHECK: call void @keep(ptr %copy)
define void @copy_that_escapes(ptr noalias readonly align 8 dereferenceable(24) %p) {
  %copy = alloca [24 x i8], align 8
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %p, i64 24, i1 false)
  call void @keep(ptr %copy)
  ret void
}

; CHECK-LABEL: @builtin(
; CHECK-NEXT: ret i64 3
define i64 @builtin() {
  %r = call i64 @strlen(ptr @text)
  ret i64 %r
}

; CHECK-LABEL: @not_builtin(
; CHECK-NEXT: call i64 @strlen
define i64 @not_builtin() {
  %r = call i64 @strlen(ptr @text) nobuiltin
  ret i64 %r
}

declare noalias ptr @allocate_aligned(i64 allocalign, i64) allockind("alloc,uninitialized,aligned") allocsize(1)

; CHECK-LABEL: @alignment_may_be_invalid(
; CHECK:       call ptr @allocate_aligned(i64 %alignment, i64 8)
; CHECK-NOT:   call
; CHECK:       ret i1 %first_failed
define i1 @alignment_may_be_invalid(i64 %alignment) {
  %first = call ptr @allocate_aligned(i64 %alignment, i64 8)
  %first_failed = icmp eq ptr %first, null
  %second = call ptr @allocate_aligned(i64 16, i64 8)
  %second_failed = icmp eq ptr %second, null
  %failed = or i1 %first_failed, %second_failed
  ret i1 %failed
}
