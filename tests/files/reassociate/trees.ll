; RUN: %opt -passes=reassociate -S %s | FileCheck %s

declare i1 @take(i32)

; CHECK-LABEL: @cancels(
; CHECK-NEXT: %r = add i32 %b, 12
; CHECK-NEXT: ret i32 %r
define i32 @cancels(i32 %a, i32 %b) {
  %x = add nsw i32 %a, 5
  %y = add nsw i32 %x, %b
  %z = sub i32 %y, %a
  %r = add nsw i32 %z, 7
  ret i32 %r
}

; CHECK-LABEL: @invariants_first(
; CHECK: [[FIXED:%.*]] = mul i32 %a, %b
; CHECK-NEXT: %r = mul i32 [[FIXED]], %i
define void @invariants_first(i32 %a, i32 %b) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = mul nsw i32 %a, %i
  %r = mul nsw i32 %x, %b
  %next = add i32 %i, 1
  %again = call i1 @take(i32 %r)
  br i1 %again, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @strict_floats(
; CHECK-NEXT: fadd float %a, 1.0
; CHECK-NEXT: fadd float %x, 2.0
define float @strict_floats(float %a) {
  %x = fadd float %a, 1.0
  %r = fadd float %x, 2.0
  ret float %r
}
