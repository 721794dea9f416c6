; The low two bits of the state are zero all the way round the cycle, so the accumulator should fold to its start value.
; RUN: %opt -passes='instcombine<verify-fixpoint>' -S %s | FileCheck %s
; CHECK: ret i32 %x
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

declare void @use(i32)
declare void @note(i32)
declare i1 @more()

define i32 @f(i32 %x) {
entry:
  br label %loop
loop:
  %mode = phi i32 [ 4, %entry ], [ %mode.next, %loop ]
  %acc = phi i32 [ %x, %entry ], [ %acc.next, %loop ]
  %kept = and i32 %mode, 3
  %acc.next = add i32 %acc, %kept
  %turned = xor i32 %mode, 8
  %scaled = mul i32 %turned, 5
  %mode.next = add i32 %scaled, 12
  call void @use(i32 %mode.next)
  %again = call i1 @more()
  br i1 %again, label %loop, label %exit
exit:
  ret i32 %acc.next
}
