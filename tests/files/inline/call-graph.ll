; RUN: %opt -passes='cgscc(devirt<4>(inline,function(early-cse)))' -verify-each -S %s | FileCheck %s
declare void @work(i32)

define internal i32 @double(i32 %x) {
  %result = shl i32 %x, 1
  ret i32 %result
}

define internal i32 @apply(ptr %function, i32 %x) {
  %result = call i32 %function(i32 %x)
  ret i32 %result
}

; CHECK-LABEL: define i32 @direct_by_inlining(
; CHECK-NEXT: ret i32 42
define i32 @direct_by_inlining() {
  %result = call i32 @apply(ptr @double, i32 21)
  ret i32 %result
}

; CHECK-LABEL: define i32 @direct_by_simplifying(
; CHECK-NEXT: store
; CHECK-NEXT: ret i32 8
define i32 @direct_by_simplifying(ptr %slot) {
  store ptr @double, ptr %slot
  %function = load ptr, ptr %slot
  %result = call i32 %function(i32 4)
  ret i32 %result
}

; In a cycle the small function goes into the other, whichever comes first in the module.
define internal void @small(i32 %n) {
  %next = sub i32 %n, 1
  call void @large(i32 %next)
  ret void
}

; CHECK-LABEL: define void @large(
; CHECK: sub i32 %n, 1
; CHECK-NEXT: call void @large(
define void @large(i32 %n) noinline {
  call void @work(i32 %n)
  call void @small(i32 %n)
  ret void
}

define void @calls_argument(ptr %function) {
  call void %function(ptr %function)
  ret void
}

; CHECK-LABEL: define void @ends_self_application(
; CHECK-NEXT: call void @calls_argument(ptr @calls_argument)
define void @ends_self_application() {
  call void @calls_argument(ptr @calls_argument)
  ret void
}
