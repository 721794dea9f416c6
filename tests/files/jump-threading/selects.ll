; RUN: %opt -passes=jump-threading -S %s | FileCheck %s

; The way into %join decides the select, and through it the branch.
; CHECK-LABEL: @found(
; CHECK-NOT:   select
; CHECK-NOT:   icmp
; CHECK:       {{^[}]}}
define i32 @found(i1 %c, ptr nonnull %p) {
entry:
  br i1 %c, label %hit, label %miss
hit:
  call void @note()
  br label %join
miss:
  call void @note()
  br label %join
join:
  %is_missing = phi i1 [ false, %hit ], [ true, %miss ]
  %item = select i1 %is_missing, ptr null, ptr %p
  br label %test
test:
  %is_null = icmp eq ptr %item, null
  br i1 %is_null, label %none, label %some
none:
  ret i32 0
some:
  %value = load i32, ptr %item
  ret i32 %value
}

declare void @note()
