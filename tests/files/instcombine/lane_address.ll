; RUN: %opt -passes=instcombine -S %s | FileCheck %s

; Lanes of a vector have no padding: an i24 takes three bytes there, and four in an array.
@bytes = global [16 x i8] zeroinitializer, align 4

; CHECK-LABEL: @constant(
; CHECK-NEXT:  ret ptr getelementptr {{.*}}(i8, ptr @bytes, i64 6)
define ptr @constant() {
  %lane = getelementptr <4 x i24>, ptr @bytes, i64 0, i64 2
  ret ptr %lane
}

; CHECK-LABEL: @low_bit(
; CHECK-NOT:   ret i64 0
; CHECK:       ret i64 %
define i64 @low_bit(ptr align 4 %vector, i64 %index) {
  %lane = getelementptr <4 x i24>, ptr %vector, i64 0, i64 %index
  %address = ptrtoint ptr %lane to i64
  %bit = and i64 %address, 1
  ret i64 %bit
}
