; RUN: %opt -passes='cgscc(argpromotion)' -verify-each -S %s | FileCheck %s
declare void @anything()

; CHECK-LABEL: define internal i32 @sums(i32 %first, i32 %second)
; CHECK-NEXT: add i32 %first, %second
define internal i32 @sums(ptr %pair) {
  %address = getelementptr i8, ptr %pair, i64 4
  %second = load i32, ptr %address
  %first = load i32, ptr %pair
  %sum = add i32 %first, %second
  ret i32 %sum
}

; CHECK: define internal i32 @may_change(ptr dereferenceable(4) %pointer)
define internal i32 @may_change(ptr dereferenceable(4) %pointer) {
  call void @anything()
  %value = load i32, ptr %pointer
  ret i32 %value
}

; CHECK: define internal i32 @may_trap(ptr noalias %pointer)
define internal i32 @may_trap(ptr noalias %pointer) {
  call void @anything()
  %value = load i32, ptr %pointer
  ret i32 %value
}

; CHECK-LABEL: define void @caller(
; CHECK-NEXT: [[FIRST:%.*]] = load i32, ptr %pair
; CHECK: [[SECOND:%.*]] = load i32
; CHECK-NEXT: call i32 @sums(i32 [[FIRST]], i32 [[SECOND]])
define void @caller(ptr %pair) {
  call i32 @sums(ptr %pair)
  call i32 @may_change(ptr %pair)
  call i32 @may_trap(ptr %pair)
  ret void
}
