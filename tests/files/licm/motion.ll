; RUN: %opt -passes=licm -S %s | FileCheck %s

@count = global i32 0
declare i1 @more() memory(none) nounwind willreturn convergent
declare void @may_throw() memory(none)

; CHECK-LABEL: @hoists_what_is_safe(
; CHECK: %v = load i32, ptr %p
; CHECK: %product = mul
; CHECK: loop:
; CHECK: rare:
; CHECK-NEXT: %quotient = udiv
; CHECK-NEXT: %w = load i32, ptr %q
define void @hoists_what_is_safe(ptr %p, ptr %q, ptr noalias %out, i32 %d) {
entry:
  br label %loop
loop:
  %slot = phi ptr [ %out, %entry ], [ %next, %rare ]
  %v = load i32, ptr %p
  %stay = call i1 @more()
  br i1 %stay, label %rare, label %done
rare:
  %product = mul i32 %v, %d
  %quotient = udiv i32 %product, %d
  %w = load i32, ptr %q
  %sum = add i32 %quotient, %w
  store i32 %sum, ptr %slot
  %next = getelementptr i32, ptr %slot, i64 1
  br label %loop
done:
  ret void
}

; CHECK-LABEL: @promotes_and_sinks(
; CHECK: load i32, ptr @count
; CHECK: loop:
; CHECK-NOT: @count
; CHECK: done:
; CHECK-DAG: store i32 %new, ptr @count
; CHECK-DAG: mul i32 %new, %new
define i32 @promotes_and_sinks() {
entry:
  br label %loop
loop:
  %old = load i32, ptr @count
  %new = add i32 %old, 1
  store i32 %new, ptr @count
  %square = mul i32 %new, %new
  %stay = call i1 @more()
  br i1 %stay, label %loop, label %done
done:
  ret i32 %square
}

; A store that might not have happened could race with another thread.
; CHECK-LABEL: @keeps_a_conditional_store(
; CHECK: body:
; CHECK-NOT: load
; CHECK: store i32 %new, ptr @count
; CHECK: done:
; CHECK-NEXT: ret void
define void @keeps_a_conditional_store() {
entry:
  br label %loop
loop:
  %stay = call i1 @more()
  br i1 %stay, label %body, label %done
body:
  %old = load i32, ptr @count
  %new = add i32 %old, 1
  store i32 %new, ptr @count
  br label %loop
done:
  ret void
}

; CHECK-LABEL: @keeps_a_store_that_a_handler_could_see(
; CHECK: store i32 %new, ptr @count
; CHECK-NEXT: call void @may_throw()
define void @keeps_a_store_that_a_handler_could_see() {
entry:
  br label %loop
loop:
  %old = load i32, ptr @count
  %new = add i32 %old, 1
  store i32 %new, ptr @count
  call void @may_throw()
  %stay = call i1 @more()
  br i1 %stay, label %loop, label %done
done:
  ret void
}
