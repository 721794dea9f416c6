; RUN: %opt -passes=instcombine -S %s | FileCheck %s

; Merging the loads would need a phi of the error slot.
; CHECK-LABEL: @either(
; CHECK: load ptr, ptr %error
; CHECK: load ptr, ptr %plain
define ptr @either(i1 %failed, ptr swifterror %error, ptr %plain) {
  br i1 %failed, label %left, label %right
left:
  %first = load ptr, ptr %error
  br label %done
right:
  %second = load ptr, ptr %plain
  br label %done
done:
  %result = phi ptr [ %first, %left ], [ %second, %right ]
  ret ptr %result
}
