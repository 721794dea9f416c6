; RUN: %opt '-passes=simplifycfg<switch-range-to-icmp>' -S %s | tee %t | lli-22
; RUN: FileCheck %s < %t

; CHECK-LABEL: @order(
; CHECK-NOT:   switch
; CHECK:       icmp slt i32 %a, %b
; CHECK:       icmp eq i32 %a, %b
define i32 @order(i32 %a, i32 %b) {
entry:
  %order = call i8 @llvm.scmp.i8.i32(i32 %a, i32 %b)
  switch i8 %order, label %greater [ i8 -1, label %less  i8 0, label %done ]
less:
  %low = call i32 @same(i32 1)
  br label %done
greater:
  %high = call i32 @same(i32 3)
  br label %done
done:
  %result = phi i32 [ %low, %less ], [ 2, %entry ], [ %high, %greater ]
  ret i32 %result
}

define i32 @same(i32 %x) {
  ret i32 %x
}

define i32 @main() {
  %less = call i32 @order(i32 -1, i32 0)
  %equal = call i32 @order(i32 5, i32 5)
  %greater = call i32 @order(i32 0, i32 -1)
  %hundreds = mul i32 %less, 100
  %tens = mul i32 %equal, 10
  %both = add i32 %hundreds, %tens
  %digits = add i32 %both, %greater
  %is_wrong = icmp ne i32 %digits, 123
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
