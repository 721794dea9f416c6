; RUN: %opt -passes='print<loops>,print<scalar-evolution>' -disable-output %s 2>&1 | FileCheck %s

; CHECK:      Loop info for function 'f':
; CHECK-NEXT: Loop at depth 1 containing: %loop<header><exiting>,%latch<latch><exiting>
; CHECK:        %i --> {0,+,1}<%loop>
; CHECK:        %sum --> {0,+,0,+,1}<%loop>
; CHECK:        %at --> {%p,+,4}<%loop>
; CHECK:      Loop %loop: backedge-taken count is (%n min 99)
; CHECK-NEXT:   exit count for %loop: %n
; CHECK-NEXT:   exit count for %latch: 99
; CHECK-NEXT: Loop %loop: constant max backedge-taken count is 99
define void @f(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i64 [ 0, %entry ], [ %sum.next, %latch ]
  %at = getelementptr i32, ptr %p, i64 %i
  %done = icmp eq i64 %i, %n
  br i1 %done, label %exit, label %latch
latch:
  %sum.next = add i64 %sum, %i
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, 100
  br i1 %again, label %loop, label %exit
exit:
  ret void
}
