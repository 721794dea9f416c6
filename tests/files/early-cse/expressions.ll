; RUN: %opt -passes=early-cse -S %s | %snapshot | FileCheck %s

declare void @use(...)
declare i32 @pure(i32) memory(none)
declare i32 @lockstep(i32) memory(none) convergent

; CHECK-LABEL: @commuted(
; CHECK: %sum = add i32 %a, %b
; CHECK: call void (...) @use(i32 %sum, i32 %sum, i1 %less, i1 %less)
define void @commuted(i32 %a, i32 %b) {
  %sum = add nsw i32 %a, %b
  %again = add i32 %b, %a
  %less = icmp slt i32 %a, %b
  %greater = icmp sgt i32 %b, %a
  call void (...) @use(i32 %sum, i32 %again, i1 %less, i1 %greater)
  ret void
}

; CHECK-LABEL: @spellings(
; CHECK: @use(ptr %field, ptr %field, i32 %pick, i32 %pick, i32 %other)
define void @spellings(ptr %p, i32 %a, i32 %b, i32 %x, i32 %y) {
  %field = getelementptr { i32, i32 }, ptr %p, i64 1, i32 1
  %bytes = getelementptr i8, ptr %p, i64 12
  %below = icmp ult i32 %a, %b
  %not.below = icmp uge i32 %a, %b
  %pick = select i1 %below, i32 %x, i32 %y
  %same = select i1 %not.below, i32 %y, i32 %x
  %other = select i1 %not.below, i32 %x, i32 %y
  call void (...) @use(ptr %field, ptr %bytes, i32 %pick, i32 %same, i32 %other)
  ret void
}

; A sibling's value is not available, and a condition is known on each side of its branch.
; CHECK-LABEL: @scopes(
; CHECK: @use(i32 %first, i32 %left, i1 true)
; CHECK: @use(i32 %far, i32 %right, i1 false)
define void @scopes(i32 %a, i1 %c) {
  %first = call i32 @pure(i32 %a)
  %near = call i32 @lockstep(i32 %a)
  br i1 %c, label %yes, label %no
yes:
  %second = call i32 @pure(i32 %a)
  %left = mul i32 %a, %a
  call void (...) @use(i32 %second, i32 %left, i1 %c)
  ret void
no:
  %far = call i32 @lockstep(i32 %a)
  %right = mul i32 %a, %a
  call void (...) @use(i32 %far, i32 %right, i1 %c)
  ret void
}
