; RUN: %opt -passes=gvn,instcombine -S %s | FileCheck %s

; The upper half may be poison, which would make all of the wide value poison.
; CHECK-LABEL: @narrow_after_wide(
; CHECK:       load i32
define i32 @narrow_after_wide(ptr %p) {
  %wide = load i64, ptr %p
  %low = load i32, ptr %p
  call void @use(i64 %wide)
  ret i32 %low
}

; CHECK-LABEL: @lanes_after_scalar(
; CHECK:       load <2 x i32>
define <2 x i32> @lanes_after_scalar(ptr %p) {
  %wide = load i64, ptr %p
  %lanes = load <2 x i32>, ptr %p
  call void @use(i64 %wide)
  ret <2 x i32> %lanes
}

; CHECK-LABEL: @narrow_after_defined(
; CHECK-NOT:   load i32
; CHECK:       trunc i64 %wide to i32
define i32 @narrow_after_defined(ptr %p) {
  %wide = load i64, ptr %p, !noundef !{}
  %low = load i32, ptr %p
  call void @use(i64 %wide)
  ret i32 %low
}

; %end may be just past another object, so it cannot stand for %next.
; CHECK-LABEL: @equal_addresses(
; CHECK:       store i32 1, ptr %next
define void @equal_addresses(ptr %end, ptr %next) {
entry:
  %first = ptrtoint ptr %end to i64
  %second = ptrtoint ptr %next to i64
  %are_equal = icmp eq i64 %first, %second
  br i1 %are_equal, label %write, label %done
write:
  %slot = phi i64 [ %second, %entry ]
  %pointer = inttoptr i64 %slot to ptr
  store i32 1, ptr %pointer
  br label %done
done:
  ret void
}

declare void @use(i64)
