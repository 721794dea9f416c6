; RUN: %opt -passes=sccp -S %s | FileCheck %s

; CHECK-LABEL: @optimistic(
; CHECK-NOT: other:
; CHECK: ret i32 1
define i32 @optimistic(i1 %again) {
entry:
  br label %loop
loop:
  %x = phi i32 [ 1, %entry ], [ %x, %same ], [ 2, %other ]
  %one = icmp eq i32 %x, 1
  br i1 %one, label %same, label %other
same:
  br i1 %again, label %loop, label %exit
other:
  br label %loop
exit:
  ret i32 %x
}

; CHECK-LABEL: @counter(
; CHECK: zext nneg i32 %i to i64
define void @counter(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %wide = sext i32 %i to i64
  store volatile i64 %wide, ptr %p
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @cases(
; CHECK: switch i8 %low, label %[[DEFAULT:.*]] [
; CHECK-NEXT: i8 0, label %a
; CHECK-NEXT: i8 1, label %b
; CHECK-NEXT: ]
; CHECK: [[DEFAULT]]:
; CHECK-NEXT: unreachable
; CHECK-NOT: ret i32 30
define i32 @cases(i8 %x) {
entry:
  %low = and i8 %x, 1
  switch i8 %low, label %c [ i8 0, label %a
                             i8 1, label %b
                             i8 2, label %c ]
a:
  ret i32 10
b:
  ret i32 20
c:
  ret i32 30
}

; An undefined value is in no range.
; CHECK-LABEL: @undefined_entry(
; CHECK: %r = and i32 %x, 255
define i32 @undefined_entry(i1 %c, i8 %byte) {
entry:
  %wide = zext i8 %byte to i32
  br i1 %c, label %set, label %join
set:
  br label %join
join:
  %x = phi i32 [ undef, %entry ], [ %wide, %set ]
  %r = and i32 %x, 255
  ret i32 %r
}
