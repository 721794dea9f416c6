; RUN: %opt -passes=loop-unroll -unroll-count=2 -S %s | tee %t | lli-22
; RUN: FileCheck %s < %t
; RUN: %opt -passes=loop-unroll -unroll-count=8 -S %s | lli-22

; With two copies, what is left is one iteration, and no loop.
; CHECK-LABEL:   @count(
; CHECK-COUNT-3: store volatile
; CHECK-NOT:     store volatile
; CHECK:         ret i32

; Runs 256 times for 0, which its own type cannot count.
define i32 @count(i8 %n, ptr %slot) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %trips = phi i32 [ 0, %entry ], [ %more, %loop ]
  %more = add i32 %trips, 1
  store volatile i32 %more, ptr %slot
  %next = add i8 %i, 1
  %is_done = icmp eq i8 %next, %n
  br i1 %is_done, label %done, label %loop
done:
  ret i32 %more
}

define i32 @main() noinline optnone {
entry:
  %slot = alloca i32
  br label %loop
loop:
  %n = phi i32 [ 1, %entry ], [ %next, %right ]
  %narrow = trunc i32 %n to i8
  %trips = call i32 @count(i8 %narrow, ptr %slot)
  %is_right = icmp eq i32 %trips, %n
  br i1 %is_right, label %right, label %wrong
right:
  %next = add i32 %n, 1
  %is_done = icmp eq i32 %n, 256
  br i1 %is_done, label %done, label %loop
wrong:
  ret i32 1
done:
  ret i32 0
}
