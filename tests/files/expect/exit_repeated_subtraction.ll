; Subtracting a variable step until less than one step is left should become a remainder.
; opt-22 misses this.
; RUN: %opt -O2 -S %s | opt-22 -passes='print<loops>' -disable-output 2>&1 | FileCheck --allow-empty %s
; RUN: %opt -O2 -S %s | lli-22
; CHECK-NOT: Loop at depth
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

define i32 @f(i32 %x, i32 %step) mustprogress {
entry:
  br label %loop
loop:
  %rest = phi i32 [ %x, %entry ], [ %rest.next, %body ]
  %fits = icmp uge i32 %rest, %step
  br i1 %fits, label %body, label %exit
body:
  %rest.next = sub nuw i32 %rest, %step
  br label %loop
exit:
  ret i32 %rest
}

define i32 @main() {
  %slot = alloca i32
  store volatile i32 0, ptr %slot
  %a0.0 = load volatile i32, ptr %slot
  store volatile i32 1, ptr %slot
  %a0.1 = load volatile i32, ptr %slot
  %r0 = call i32 @f(i32 %a0.0, i32 %a0.1) noinline
  %e0 = icmp eq i32 %r0, 0
  %ok0 = and i1 true, %e0
  store volatile i32 5, ptr %slot
  %a1.0 = load volatile i32, ptr %slot
  store volatile i32 5, ptr %slot
  %a1.1 = load volatile i32, ptr %slot
  %r1 = call i32 @f(i32 %a1.0, i32 %a1.1) noinline
  %e1 = icmp eq i32 %r1, 0
  %ok1 = and i1 %ok0, %e1
  store volatile i32 4, ptr %slot
  %a2.0 = load volatile i32, ptr %slot
  store volatile i32 5, ptr %slot
  %a2.1 = load volatile i32, ptr %slot
  %r2 = call i32 @f(i32 %a2.0, i32 %a2.1) noinline
  %e2 = icmp eq i32 %r2, 4
  %ok2 = and i1 %ok1, %e2
  store volatile i32 1000, ptr %slot
  %a3.0 = load volatile i32, ptr %slot
  store volatile i32 7, ptr %slot
  %a3.1 = load volatile i32, ptr %slot
  %r3 = call i32 @f(i32 %a3.0, i32 %a3.1) noinline
  %e3 = icmp eq i32 %r3, 6
  %ok3 = and i1 %ok2, %e3
  store volatile i32 -1, ptr %slot
  %a4.0 = load volatile i32, ptr %slot
  store volatile i32 -2147483648, ptr %slot
  %a4.1 = load volatile i32, ptr %slot
  %r4 = call i32 @f(i32 %a4.0, i32 %a4.1) noinline
  %e4 = icmp eq i32 %r4, 2147483647
  %ok4 = and i1 %ok3, %e4
  store volatile i32 -2, ptr %slot
  %a5.0 = load volatile i32, ptr %slot
  store volatile i32 -1, ptr %slot
  %a5.1 = load volatile i32, ptr %slot
  %r5 = call i32 @f(i32 %a5.0, i32 %a5.1) noinline
  %e5 = icmp eq i32 %r5, -2
  %ok5 = and i1 %ok4, %e5
  %status = select i1 %ok5, i32 0, i32 1
  ret i32 %status
}
