; RUN: %opt -passes=instsimplify -S %s | FileCheck %s

@table = constant { i16, i16, ptr } { i16 1, i16 2, ptr @other }
@replaceable = weak constant i32 5
@other = global i32 0
@optional = extern_weak global i32

declare double @log(double)

; CHECK-LABEL: @load_across_fields(
; CHECK-NEXT: ret i32 131073
define i32 @load_across_fields() {
  %r = load i32, ptr @table
  ret i32 %r
}

; CHECK-LABEL: @load_address(
; CHECK-NEXT: ret ptr @other
define ptr @load_address() {
  %field = getelementptr i8, ptr @table, i64 8
  %r = load ptr, ptr %field
  ret ptr %r
}

; CHECK-LABEL: @load_weak(
; CHECK-NEXT: load i32
define i32 @load_weak() {
  %r = load i32, ptr @replaceable
  ret i32 %r
}

; CHECK-LABEL: @null_checks(
; CHECK-NEXT: %r = icmp eq ptr @optional, null
; CHECK-NEXT: ret i1 %r
define i1 @null_checks() {
  %never = icmp eq ptr @other, null
  %r = icmp eq ptr @optional, null
  %either = or i1 %never, %r
  ret i1 %either
}

; The second call sets errno.
; CHECK-LABEL: @library(
; CHECK: %r = fadd double 0.000000e+00, %error
define double @library() {
  %exact = call double @log(double 1.0)
  %error = call double @log(double -1.0)
  %r = fadd double %exact, %error
  ret double %r
}

; CHECK-LABEL: @flushed(
; CHECK-NEXT: ret float -0.000000e+00
define float @flushed() "denormal-fp-math"="preserve-sign,preserve-sign" {
  %r = fmul float 0xB810000000000000, 0.5
  ret float %r
}
