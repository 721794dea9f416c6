; RUN: %opt -passes=early-cse -S %s | FileCheck %s --check-prefixes=CHECK,PLAIN
; RUN: %opt -passes='early-cse<memssa>' -S %s | FileCheck %s --check-prefixes=CHECK,MEMSSA

declare void @may_throw() memory(none)

; CHECK-LABEL: @forwarded(
; CHECK-NEXT: store i32 %x, ptr %p
; CHECK-NEXT: ret i32 %x
define i32 @forwarded(ptr %p, i32 %x) {
  store i32 0, ptr %p
  store i32 %x, ptr %p
  %v = load i32, ptr %p
  store i32 %v, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @past_other_store(
; PLAIN: ret i32 %v
; MEMSSA: ret i32 1
define i32 @past_other_store(ptr noalias %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %q
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @seen_when_unwinding(
; CHECK-NEXT: store i32 1
define void @seen_when_unwinding(ptr %p) {
  store i32 1, ptr %p
  call void @may_throw()
  store i32 2, ptr %p
  ret void
}

; CHECK-LABEL: @ordered(
; CHECK-COUNT-4: = load
define i32 @ordered(ptr %p) {
  %plain = load i32, ptr %p
  %atomic = load atomic i32, ptr %p unordered, align 4
  %volatile = load volatile i32, ptr %p
  fence acquire
  %later = load i32, ptr %p
  %a = mul i32 %plain, %atomic
  %b = mul i32 %volatile, %later
  %r = add i32 %a, %b
  ret i32 %r
}

; The first sum is the only user of its operand until the second load is removed.
; CHECK-LABEL: @twins_once_loads_merge(
; CHECK: mul i32 %x, %x
define i32 @twins_once_loads_merge(ptr %p) {
  %a = load i32, ptr %p
  %x = add i32 %a, 1
  %b = load i32, ptr %p
  %y = add i32 %b, 1
  %r = mul i32 %x, %y
  ret i32 %r
}

declare void @reads_or_writes()

; CHECK-LABEL: @calls_with_other_effects(
; CHECK-COUNT-3: call void @reads_or_writes()
define void @calls_with_other_effects() {
  call void @reads_or_writes() memory(read)
  call void @reads_or_writes() memory(write)
  call void @reads_or_writes() memory(read)
  ret void
}
