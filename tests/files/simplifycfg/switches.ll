; RUN: %opt -passes='simplifycfg<switch-to-lookup;switch-range-to-icmp>' -S %s | FileCheck %s
; RUN: %opt -passes=simplifycfg -S %s | FileCheck %s --check-prefix=PLAIN
; PLAIN-NOT: switch.table
target triple = "x86_64-unknown-linux-gnu"

; CHECK: @switch.table.0.table = private unnamed_addr constant [4 x i32] [i32 70, i32 11, i32 -1, i32 500]

declare void @effect(i32)

; CHECK-LABEL: @chain(
; CHECK: switch i32 %x, label
; CHECK-NEXT: i32 3, label %yes
; CHECK-NEXT: i32 9, label %yes
; CHECK-NEXT: i32 40, label %yes
define void @chain(i32 %x) {
  %a = icmp eq i32 %x, 9
  %b = icmp eq i32 %x, 40
  %c = icmp eq i32 %x, 3
  %ab = or i1 %a, %b
  %abc = select i1 %ab, i1 true, i1 %c
  br i1 %abc, label %yes, label %no
yes:
  call void @effect(i32 1)
  br label %no
no:
  ret void
}

; CHECK-LABEL: @run_that_wraps(
; CHECK: [[OFFSET:%.*]] = add i8 %x, 1
; CHECK-NEXT: icmp ult i8 [[OFFSET]], 3
define void @run_that_wraps(i8 %x) {
  switch i8 %x, label %no [ i8 -1, label %yes  i8 0, label %yes  i8 1, label %yes ]
yes:
  call void @effect(i32 1)
  br label %no
no:
  ret void
}

; CHECK-LABEL: @table(
; CHECK: [[INDEX:%.*]] = sub i32 %x, 10
; CHECK-NEXT: icmp ult i32 [[INDEX]], 4
; CHECK: load i32
define i32 @table(i32 %x) {
entry:
  switch i32 %x, label %join [ i32 10, label %a  i32 11, label %b  i32 13, label %c ]
a:
  br label %join
b:
  br label %join
c:
  br label %join
join:
  %r = phi i32 [ 70, %a ], [ 11, %b ], [ 500, %c ], [ -1, %entry ]
  ret i32 %r
}

; CHECK-LABEL: @linear(
; CHECK: [[SCALED:%.*]] = mul i8 %x, 60
; CHECK-NEXT: add i8 [[SCALED]], -100
define i8 @linear(i8 %x) {
entry:
  switch i8 %x, label %never [ i8 0, label %join  i8 1, label %a  i8 2, label %b  i8 3, label %c ]
a:
  br label %join
b:
  br label %join
c:
  br label %join
never:
  unreachable
join:
  %r = phi i8 [ -100, %entry ], [ -40, %a ], [ 20, %b ], [ 80, %c ]
  ret i8 %r
}
