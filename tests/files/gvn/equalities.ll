; RUN: %opt -passes=gvn -S %s | FileCheck %s

declare void @use(...)

; CHECK-LABEL: @from_a_conjunction(
; CHECK: @use(i32 8, i1 false)
; CHECK: @use(i32 %x)
define void @from_a_conjunction(i32 %x, i32 %y) {
  %is.seven = icmp eq i32 %x, 7
  %is.small = icmp ult i32 %y, 10
  %both = select i1 %is.seven, i1 %is.small, i1 false
  br i1 %both, label %yes, label %no
yes:
  %next = add i32 %x, 1
  %is.large = icmp uge i32 %y, 10
  call void (...) @use(i32 %next, i1 %is.large)
  ret void
no:
  call void (...) @use(i32 %x)
  ret void
}

; CHECK-LABEL: @from_a_switch(
; CHECK: @use(i8 1)
; CHECK: @use(i8 %x)
define void @from_a_switch(i8 %x) {
  switch i8 %x, label %exit [ i8 1, label %one
                              i8 2, label %several
                              i8 3, label %several ]
one:
  call void (...) @use(i8 %x)
  ret void
several:
  call void (...) @use(i8 %x)
  ret void
exit:
  ret void
}

; Equal pointers may point into different objects, and zeros may differ in sign.
; CHECK-LABEL: @equal_but_not_the_same(
; CHECK: @use(ptr %p, ptr %q, float %f)
define void @equal_but_not_the_same(ptr %p, ptr %q, float %f) {
  %same = icmp eq ptr %p, %q
  call void @llvm.assume(i1 %same)
  %zero = fcmp oeq float %f, 0.0
  call void @llvm.assume(i1 %zero)
  call void (...) @use(ptr %p, ptr %q, float %f)
  ret void
}

; CHECK-LABEL: @dead_side(
; CHECK: store
; CHECK-NEXT: ret i32 1
define i32 @dead_side(ptr %p) {
  store i32 1, ptr %p
  %v = load i32, ptr %p
  %never = icmp eq i32 %v, 0
  br i1 %never, label %dead, label %join
dead:
  call void (...) @use(ptr %p)
  br label %join
join:
  %r = load i32, ptr %p
  ret i32 %r
}

; CHECK-LABEL: @computed_on_one_side(
; CHECK: %early = mul i32 %a, %b
; CHECK: else:
; CHECK-NEXT: mul i32 %b, %b
; CHECK: phi
; CHECK-NEXT: ret
define i32 @computed_on_one_side(i1 %c, i32 %a, i32 %b) {
  br i1 %c, label %then, label %else
then:
  %early = mul nsw i32 %a, %b
  call void (...) @use(i32 %early)
  br label %join
else:
  br label %join
join:
  %x = phi i32 [ %a, %then ], [ %b, %else ]
  %r = mul i32 %x, %b
  ret i32 %r
}

declare i32 @may_throw(i32) memory(none)

; The store must happen before the call can throw.
; CHECK-LABEL: @call_stays_behind_a_store(
; CHECK: store
; CHECK-NEXT: %r = call
define i32 @call_stays_behind_a_store(i1 %c, i32 %a, ptr %p) {
  br i1 %c, label %then, label %else
then:
  %early = call i32 @may_throw(i32 %a)
  br label %join
else:
  br label %join
join:
  store i32 1, ptr %p
  %r = call i32 @may_throw(i32 %a)
  ret i32 %r
}
