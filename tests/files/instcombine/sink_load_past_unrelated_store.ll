; The store cannot touch the loaded memory, so the load should sink to its users.
; RUN: %opt -passes='instcombine<verify-fixpoint>' -S %s | FileCheck %s
; CHECK-LABEL: entry:
; CHECK-NOT: load i32
; CHECK: {{^}}users:
; CHECK-NOT: {{^[a-z]+:}}
; CHECK: load i32
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

declare void @use(i32)
declare void @note(i32)
declare i1 @more()

define void @f(ptr noalias %p, ptr noalias %out, i1 %wanted) {
entry:
  %v = load i32, ptr %p
  store i32 1, ptr %out
  br i1 %wanted, label %users, label %exit
users:
  call void @use(i32 %v)
  call void @note(i32 %v)
  br label %exit
exit:
  ret void
}
