; RUN: %opt -passes=always-inline -verify-each -S %s | FileCheck %s
; CHECK-NOT: @forced
define internal i32 @forced(i32 %x) alwaysinline {
  %result = call i32 @plain(i32 %x)
  ret i32 %result
}

; CHECK: define internal i32 @plain(
define internal i32 @plain(i32 %x) { ret i32 %x }

; CHECK-LABEL: define i32 @unoptimized(
; CHECK-NEXT: [[RESULT:%.*]] = call i32 @plain(i32 %x)
; CHECK-NEXT: ret i32 [[RESULT]]
define i32 @unoptimized(i32 %x) noinline optnone {
  %first = call i32 @forced(i32 %x)
  %second = call i32 @plain(i32 %first) alwaysinline
  ret i32 %second
}
