; RUN: %opt -passes=dedup-phis,instcombine -pass-remarks='dedup-phis|instcombine' -disable-output %s 2>&1 | FileCheck %s

; CHECK: remark: in sinks: mul sunk to where it is used
; CHECK-NEXT: remark: in twins: phi merged with one that is always equal
; CHECK-NOT: remark

define i32 @sinks(i32 %x, i1 %wanted) {
  %square = mul i32 %x, %x
  br i1 %wanted, label %use, label %skip
use:
  ret i32 %square
skip:
  ret i32 0
}

declare i1 @more(i32, i32)

define void @twins() {
entry:
  br label %loop
loop:
  %a = phi i32 [ 0, %entry ], [ %a.next, %loop ]
  %b = phi i32 [ 0, %entry ], [ %b.next, %loop ]
  %a.next = add i32 %a, 3
  %b.next = add i32 %b, 3
  %again = call i1 @more(i32 %a.next, i32 %b.next)
  br i1 %again, label %loop, label %exit
exit:
  ret void
}
