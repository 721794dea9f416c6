; Nothing writes memory between the load and its users two branches away, so it should sink to them.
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

define void @f(ptr %p, i1 %first, i32 %k) {
entry:
  %v = load i32, ptr %p
  br i1 %first, label %second, label %early
second:
  switch i32 %k, label %exit [ i32 3, label %users
                               i32 8, label %early ]
users:
  call void @use(i32 %v)
  call void @note(i32 %v)
  br label %exit
early:
  call void @note(i32 1)
  br label %exit
exit:
  ret void
}
