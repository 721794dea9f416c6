; Both arms are simplified before the phi that joins them, and a block behind a constant branch is emptied, in one iteration.
; RUN: %opt -passes='instcombine<max-iterations=1;verify-fixpoint>' -S %s | FileCheck %s
; RUN: %opt -passes=instcombine -instcombine-max-iterations=1 -S %s | FileCheck %s
; RUN: %opt -passes=instcombine -instcombine-infinite-loop-threshold=2 -S %s | FileCheck %s
; CHECK-LABEL: define i32 @f(
; CHECK-NOT: call
; CHECK: ret i32 %x
; CHECK-NOT: call

declare i32 @input()

define i32 @f(i32 %x, i32 %y, i1 %c) {
entry:
  br i1 %c, label %left, label %right
join:
  %v = phi i32 [ %l, %left ], [ %r, %right ], [ %d, %dead ]
  ret i32 %v
left:
  %sum = add i32 %x, %y
  %l = sub i32 %sum, %y
  br label %join
right:
  %mixed = xor i32 %y, %x
  %r = xor i32 %mixed, %y
  %never = icmp ult i32 %y, 0
  br i1 %never, label %dead, label %join
dead:
  %d = call i32 @input()
  br label %join
}
