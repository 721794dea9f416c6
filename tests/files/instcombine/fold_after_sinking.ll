; Once the rounding division sinks under the test that its input is positive, the maximum with 1 should fold in the same run.
; RUN: %opt -passes='instcombine<verify-fixpoint>' -S %s | FileCheck %s
; CHECK-LABEL: define i32 @f
; CHECK-NOT: @llvm.smax
; CHECK: {{^}}}
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

declare void @use(i32)
declare void @note(i32)
declare i1 @more()
declare i32 @llvm.smax.i32(i32, i32)

define i32 @f(i32 %len, i1 %log) {
entry:
  %padded = add nsw i32 %len, 11
  %blocks = sdiv i32 %padded, 12
  %some = icmp sgt i32 %len, 0
  br i1 %some, label %check, label %none
check:
  br i1 %log, label %trace, label %users
trace:
  call void @note(i32 0)
  br label %users
users:
  %r = call i32 @llvm.smax.i32(i32 %blocks, i32 1)
  ret i32 %r
none:
  ret i32 0
}
