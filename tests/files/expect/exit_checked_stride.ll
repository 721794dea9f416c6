; A strided count whose step also exits on overflow should become one division.
; opt-22 misses this.
; RUN: %opt -O2 -S %s | opt-22 -passes='print<loops>' -disable-output 2>&1 | FileCheck --allow-empty %s
; RUN: %opt -O2 -S %s | lli-22
; CHECK-NOT: Loop at depth
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

declare { i32, i1 } @llvm.uadd.with.overflow.i32(i32, i32)

define i32 @f(i32 %n) {
entry:
  %any = icmp ne i32 %n, 0
  br i1 %any, label %loop, label %exit
loop:
  %i = phi i32 [ 0, %entry ], [ %i.next, %body ]
  %count = phi i32 [ 0, %entry ], [ %count.next, %body ]
  %count.next = add i32 %count, 1
  %pair = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %i, i32 6)
  %over = extractvalue { i32, i1 } %pair, 1
  br i1 %over, label %exit, label %body
body:
  %i.next = extractvalue { i32, i1 } %pair, 0
  %again = icmp ult i32 %i.next, %n
  br i1 %again, label %loop, label %exit
exit:
  %r = phi i32 [ 0, %entry ], [ %count.next, %loop ], [ %count.next, %body ]
  ret i32 %r
}

define i32 @main() {
  %slot = alloca i32
  store volatile i32 0, ptr %slot
  %a0.0 = load volatile i32, ptr %slot
  %r0 = call i32 @f(i32 %a0.0) noinline
  %e0 = icmp eq i32 %r0, 0
  %ok0 = and i1 true, %e0
  store volatile i32 1, ptr %slot
  %a1.0 = load volatile i32, ptr %slot
  %r1 = call i32 @f(i32 %a1.0) noinline
  %e1 = icmp eq i32 %r1, 1
  %ok1 = and i1 %ok0, %e1
  store volatile i32 6, ptr %slot
  %a2.0 = load volatile i32, ptr %slot
  %r2 = call i32 @f(i32 %a2.0) noinline
  %e2 = icmp eq i32 %r2, 1
  %ok2 = and i1 %ok1, %e2
  store volatile i32 7, ptr %slot
  %a3.0 = load volatile i32, ptr %slot
  %r3 = call i32 @f(i32 %a3.0) noinline
  %e3 = icmp eq i32 %r3, 2
  %ok3 = and i1 %ok2, %e3
  store volatile i32 -5, ptr %slot
  %a4.0 = load volatile i32, ptr %slot
  %r4 = call i32 @f(i32 %a4.0) noinline
  %e4 = icmp eq i32 %r4, 715827882
  %ok4 = and i1 %ok3, %e4
  store volatile i32 -4, ptr %slot
  %a5.0 = load volatile i32, ptr %slot
  %r5 = call i32 @f(i32 %a5.0) noinline
  %e5 = icmp eq i32 %r5, 715827882
  %ok5 = and i1 %ok4, %e5
  store volatile i32 -1, ptr %slot
  %a6.0 = load volatile i32, ptr %slot
  %r6 = call i32 @f(i32 %a6.0) noinline
  %e6 = icmp eq i32 %r6, 715827883
  %ok6 = and i1 %ok5, %e6
  %status = select i1 %ok6, i32 0, i32 1
  ret i32 %status
}
