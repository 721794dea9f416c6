; A loop over 0..=n that stops its counter at n runs n+1 times, so it should become one multiplication.
; opt-22 misses this.
; RUN: %opt -O2 -S %s | opt-22 -passes='print<loops>' -disable-output 2>&1 | FileCheck --allow-empty %s
; RUN: %opt -O2 -S %s | lli-22
; CHECK-NOT: Loop at depth
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

define i32 @f(i32 %n, i32 %k) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %i.next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %sum.next, %loop ]
  %sum.next = add i32 %sum, %k
  %before.last = icmp ult i32 %i, %n
  %step = zext i1 %before.last to i32
  %i.next = add nuw i32 %i, %step
  %in.range = icmp ule i32 %i.next, %n
  %again = and i1 %before.last, %in.range
  br i1 %again, label %loop, label %exit
exit:
  ret i32 %sum.next
}

define i32 @main() {
  %slot = alloca i32
  store volatile i32 0, ptr %slot
  %a0.0 = load volatile i32, ptr %slot
  store volatile i32 7, ptr %slot
  %a0.1 = load volatile i32, ptr %slot
  %r0 = call i32 @f(i32 %a0.0, i32 %a0.1) noinline
  %e0 = icmp eq i32 %r0, 7
  %ok0 = and i1 true, %e0
  store volatile i32 1, ptr %slot
  %a1.0 = load volatile i32, ptr %slot
  store volatile i32 7, ptr %slot
  %a1.1 = load volatile i32, ptr %slot
  %r1 = call i32 @f(i32 %a1.0, i32 %a1.1) noinline
  %e1 = icmp eq i32 %r1, 14
  %ok1 = and i1 %ok0, %e1
  store volatile i32 1000, ptr %slot
  %a2.0 = load volatile i32, ptr %slot
  store volatile i32 -3, ptr %slot
  %a2.1 = load volatile i32, ptr %slot
  %r2 = call i32 @f(i32 %a2.0, i32 %a2.1) noinline
  %e2 = icmp eq i32 %r2, -3003
  %ok2 = and i1 %ok1, %e2
  store volatile i32 -1, ptr %slot
  %a3.0 = load volatile i32, ptr %slot
  store volatile i32 5, ptr %slot
  %a3.1 = load volatile i32, ptr %slot
  %r3 = call i32 @f(i32 %a3.0, i32 %a3.1) noinline
  %e3 = icmp eq i32 %r3, 0
  %ok3 = and i1 %ok2, %e3
  %status = select i1 %ok3, i32 0, i32 1
  ret i32 %status
}
