; RUN: %opt -passes=inferattrs,function-attrs -S %s | FileCheck %s
@counter = global i32 0
@kept = global ptr null
declare ptr @malloc(i64)

; CHECK: Function Attrs: mustprogress nofree norecurse nosync nounwind willreturn memory(argmem: readwrite){{$}}
; CHECK-NEXT: define ptr @copies(ptr returned writeonly captures(ret: address, provenance) %to, ptr readonly captures(none) %from)
define ptr @copies(ptr %to, ptr %from) {
  %value = load i32, ptr %from
  store i32 %value, ptr %to
  ret ptr %to
}

; What a callee does to an alloca is private, and its attributes do not stay on the call.
; CHECK: Function Attrs: {{.*}}willreturn memory(argmem: read){{$}}
; CHECK-NEXT: define void @through_callee(ptr readonly captures(none) %from)
; CHECK: call ptr @copies(ptr %local, ptr %from){{$}}
define void @through_callee(ptr %from) {
  %local = alloca i32
  call ptr @copies(ptr %local, ptr %from)
  ret void
}

; CHECK: define void @escapes(ptr %pointer)
define void @escapes(ptr %pointer) {
  store ptr %pointer, ptr @kept
  ret void
}

; CHECK: Function Attrs: nofree nosync nounwind memory(read, argmem: none, inaccessiblemem: none{{.*}}){{$}}
; CHECK-NEXT: define i32 @ping(
define i32 @ping() {
  %result = call i32 @pong()
  ret i32 %result
}

define i32 @pong() {
  %value = load i32, ptr @counter
  %more = call i32 @ping()
  ret i32 %value
}

; CHECK: define noalias ptr @allocates(
define ptr @allocates() {
  %memory = call ptr @malloc(i64 8)
  ret ptr %memory
}

; CHECK: define ptr @allocates_and_keeps(
define ptr @allocates_and_keeps() {
  %memory = call ptr @malloc(i64 8)
  store ptr %memory, ptr @kept
  ret ptr %memory
}

; The linker may pick a copy that does more.
; CHECK: define linkonce_odr void @inexact(ptr %unused) {
define linkonce_odr void @inexact(ptr %unused) { ret void }

; CHECK: Function Attrs: nofree norecurse noreturn nosync nounwind memory(none){{$}}
; CHECK-NEXT: define void @spins(
define void @spins() {
  br label %loop
loop:
  br label %loop
}
