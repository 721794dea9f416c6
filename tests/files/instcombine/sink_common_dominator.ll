; The division has users in two blocks and should sink to their common dominator, off the path that skips both.
; RUN: %opt -passes='instcombine<verify-fixpoint>' -S %s | FileCheck %s
; CHECK-LABEL: entry:
; CHECK-NOT: udiv
; CHECK: {{^}}choose:
; CHECK-NOT: {{^[a-z]+:}}
; CHECK: udiv
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

declare void @use(i32)
declare void @note(i32)
declare i1 @more()

define void @f(i32 %x, i32 %y, i1 %rare, i1 %which) {
entry:
  %q = udiv i32 %x, %y
  br i1 %rare, label %choose, label %exit
choose:
  call void @note(i32 0)
  br i1 %which, label %left, label %right
left:
  call void @use(i32 %q)
  br label %exit
right:
  call void @note(i32 %q)
  call void @note(i32 1)
  br label %exit
exit:
  ret void
}
