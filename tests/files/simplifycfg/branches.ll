; RUN: %opt -passes=simplifycfg -S %s | FileCheck %s

declare void @effect(i32)

; CHECK-LABEL: @diamond(
; CHECK: %r = select i1 %c, i32 %a, i32 %b, !prof [[ODDS:![0-9]+]]
; CHECK-NEXT: ret i32 %r
define i32 @diamond(i1 %c, i32 %x) {
  br i1 %c, label %left, label %right, !prof !0
left:
  %a = add i32 %x, 1
  br label %join
right:
  %b = mul i32 %x, 3
  br label %join
join:
  %r = phi i32 [ %a, %left ], [ %b, %right ]
  ret i32 %r
}

; CHECK-LABEL: @division_stays_guarded(
; CHECK: br i1 %c
; CHECK: udiv
define i32 @division_stays_guarded(i32 %x, i32 %y) {
entry:
  %c = icmp ne i32 %y, 0
  br i1 %c, label %divide, label %join
divide:
  %q = udiv i32 %x, %y
  br label %join
join:
  %r = phi i32 [ %q, %divide ], [ 0, %entry ]
  ret i32 %r
}

; CHECK-LABEL: @speculated_load_promises_less(
; CHECK: load i32, ptr %p, align 4{{$}}
; CHECK: select
define i32 @speculated_load_promises_less(i1 %c, ptr align 4 dereferenceable(4) %p) {
entry:
  br i1 %c, label %read, label %join
read:
  %v = load i32, ptr %p, align 4, !noundef !{}
  br label %join
join:
  %r = phi i32 [ %v, %read ], [ 0, %entry ]
  ret i32 %r
}

; The second condition may be poison when the first holds, so a plain `or` would be wrong.
; CHECK-LABEL: @shared_target(
; CHECK: [[EITHER:%.*]] = select i1 %a, i1 true, i1 %b
; CHECK-NEXT: br i1 [[EITHER]], {{.*}}, !prof [[JOINED:![0-9]+]]
define void @shared_target(i1 %a, i32 %x) {
  br i1 %a, label %yes, label %second, !prof !0
second:
  %b = icmp sgt i32 %x, 5
  br i1 %b, label %yes, label %done, !prof !0
yes:
  call void @effect(i32 1)
  br label %done
done:
  ret void
}

; CHECK-LABEL: @null_is_never_loaded(
; CHECK-NOT: phi
; CHECK: load i32, ptr %p
define i32 @null_is_never_loaded(i1 %c, ptr %p) {
entry:
  br i1 %c, label %some, label %join
some:
  call void @effect(i32 1)
  br label %join
join:
  %q = phi ptr [ %p, %some ], [ null, %entry ]
  %v = load i32, ptr %q
  ret i32 %v
}

; CHECK-LABEL: @idle_landing_pad(
; CHECK-NEXT: call void @effect(i32 1)
; CHECK-NEXT: ret void
define void @idle_landing_pad() personality ptr @effect {
  invoke void @effect(i32 1) to label %1 unwind label %pad
1:
  ret void
pad:
  %exception = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %exception
}

; CHECK: [[ODDS]] = !{!"branch_weights", i32 1, i32 3}
; CHECK: [[JOINED]] = !{!"branch_weights", i32 7, i32 9}
!0 = !{!"branch_weights", i32 1, i32 3}
