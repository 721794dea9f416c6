; RUN: %opt -passes=gvn -S %s | %snapshot | FileCheck %s
; RUN: %opt -passes='gvn<no-load-pre>' -S %s | FileCheck %s --check-prefix=OFF
target datalayout = "e-n8:16:32:64"

declare void @clobber()
declare void @may_not_return() memory(none)
declare noalias ptr @calloc(i64, i64)

; CHECK-LABEL: @both_sides(
; CHECK: %v = phi i32 [ %x, %then ], [ 7, %else ]
define i32 @both_sides(i1 %c, ptr %p, ptr %q, i32 %x) {
  br i1 %c, label %then, label %else
then:
  store i32 %x, ptr %p
  br label %join
else:
  %second = getelementptr i32, ptr %q, i64 1
  store i32 7, ptr %second
  br label %join
join:
  %index = phi i64 [ 0, %then ], [ 1, %else ]
  %base = phi ptr [ %p, %then ], [ %q, %else ]
  %at = getelementptr i32, ptr %base, i64 %index
  %v = load i32, ptr %at
  ret i32 %v
}

; The new load must run on the critical edge alone.
; CHECK-LABEL: @one_side(
; CHECK: br i1 %c
; CHECK: load i32, ptr %p
; CHECK: join:
; CHECK-NEXT: phi
; CHECK-NEXT: ret
; OFF-LABEL: @one_side(
; OFF: join:
; OFF-NEXT: load
define i32 @one_side(i1 %c, ptr %p) {
  br i1 %c, label %then, label %join
then:
  store i32 1, ptr %p
  br label %join
join:
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @needed_on_both_sides(
; CHECK-NEXT: load i32, ptr %p
; CHECK-NOT: load
; CHECK: ret
define i32 @needed_on_both_sides(i1 %c, ptr %p) {
  br i1 %c, label %then, label %join
then:
  %old = load i32, ptr %p
  %new = add i32 %old, 1
  store i32 %new, ptr %p
  br label %join
join:
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @not_sure_to_run(
; CHECK: call void @may_not_return()
; CHECK-NEXT: load
define i32 @not_sure_to_run(i1 %c, ptr %p) {
  br i1 %c, label %then, label %join
then:
  store i32 1, ptr %p
  br label %join
join:
  call void @may_not_return()
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @carried_round_a_loop(
; CHECK: load
; CHECK: loop:
; CHECK-NOT: load
; CHECK: ret
define void @carried_round_a_loop(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr i32, ptr %a, i64 %i
  %v = load i32, ptr %from
  %w = mul i32 %v, 3
  %next = add i64 %i, 1
  %to = getelementptr i32, ptr %a, i64 %next
  store i32 %w, ptr %to
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @part_of_a_store(
; CHECK: lshr i64 %x, 16
; CHECK-NOT: load
define i16 @part_of_a_store(ptr %p, i64 %x) {
  store i64 %x, ptr %p
  %at = getelementptr i8, ptr %p, i64 2
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: @straddles_a_store(
; CHECK: load i32
define i32 @straddles_a_store(ptr %p, i32 %x) {
  store i32 %x, ptr %p
  %at = getelementptr i8, ptr %p, i64 2
  %v = load i32, ptr %at
  ret i32 %v
}

; CHECK-LABEL: @filled(
; CHECK: ret i64 72340172838076673
define i64 @filled(ptr %p) {
  call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 8, i1 false)
  %fresh = call ptr @calloc(i64 1, i64 8)
  %ones = load i64, ptr %p
  %zero = load i64, ptr %fresh
  %r = add i64 %ones, %zero
  ret i64 %r
}

; The first load's range would make the second's value poison.
; CHECK-LABEL: @weakened(
; CHECK: %a = load i32, ptr %p, align 4{{$}}
define i32 @weakened(ptr %p, ptr noalias %out) {
  %a = load i32, ptr %p, !range !{i32 0, i32 2}
  store i32 %a, ptr %out
  %b = load i32, ptr %p
  ret i32 %b
}
