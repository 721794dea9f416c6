; RUN: %opt -passes=tailcallelim -S %s | FileCheck %s

declare void @keep(ptr)
declare void @other()

; CHECK-LABEL: @factorial(
; CHECK: [[TOTAL:%.*]] = phi i32 [ 1, %entry ], [ %product, %recurse ]
; CHECK: %product = mul i32 [[TOTAL]],
; CHECK-NOT: call
; CHECK: mul i32 [[TOTAL]], 1
define i32 @factorial(i32 %n) {
entry:
  %is_base = icmp ult i32 %n, 2
  br i1 %is_base, label %done, label %recurse
recurse:
  %less = sub i32 %n, 1
  %rest = call i32 @factorial(i32 %less)
  %product = mul nsw i32 %rest, %n
  ret i32 %product
done:
  ret i32 1
}

; CHECK-LABEL: @frame_escapes(
; CHECK: tail call void @other()
; CHECK-NEXT: {{^}}  call void @keep(ptr %slot)
; CHECK-NEXT: {{^}}  call void @other()
; CHECK-NEXT: {{^}}  call void @frame_escapes()
define void @frame_escapes() {
  %slot = alloca i32
  call void @other()
  call void @keep(ptr %slot)
  call void @other()
  call void @frame_escapes()
  ret void
}
