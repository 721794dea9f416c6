; RUN: %opt -passes=jump-threading -S %s | FileCheck %s

declare i32 @get()
declare void @take(i32)

; CHECK-LABEL: @option(
; CHECK: br i1 %c, label %some, label
; CHECK-NOT: br i1
define i32 @option(i1 %c) {
entry:
  br i1 %c, label %some, label %join
some:
  %v = call i32 @get()
  br label %join
join:
  %tag = phi i64 [ 1, %some ], [ 0, %entry ]
  %payload = phi i32 [ %v, %some ], [ poison, %entry ]
  %is_some = icmp eq i64 %tag, 1
  br i1 %is_some, label %unwrap, label %none
unwrap:
  ret i32 %payload
none:
  ret i32 -1
}

; CHECK-LABEL: @implied_by_range(
; CHECK: call void @take(i32 1)
; CHECK-NEXT: br label %small
define void @implied_by_range(i32 %x) {
entry:
  %tiny = icmp ult i32 %x, 4
  br i1 %tiny, label %note, label %join
note:
  call void @take(i32 1)
  br label %join
join:
  %is_small = icmp ult i32 %x, 100
  br i1 %is_small, label %small, label %done
small:
  call void @take(i32 2)
  br label %done
done:
  ret void
}

; A way past the header would give the loop a second entrance.
; CHECK-LABEL: @dispatch_stays(
; CHECK: %state = phi
; CHECK-NEXT: switch i32 %state
define void @dispatch_stays(i32 %start) {
entry:
  br label %head
head:
  %state = phi i32 [ %start, %entry ], [ 1, %a ], [ 0, %b ]
  switch i32 %state, label %done [ i32 0, label %a  i32 1, label %b ]
a:
  call void @take(i32 0)
  br label %head
b:
  call void @take(i32 1)
  br label %head
done:
  ret void
}

; CHECK-LABEL: @flag_in_memory(
; CHECK: store i32 0, ptr %p
; CHECK-NEXT: br label %zero
define void @flag_in_memory(i1 %c, ptr %p) {
entry:
  br i1 %c, label %clear, label %join
clear:
  store i32 0, ptr %p
  br label %join
join:
  %flag = load i32, ptr %p
  %is_zero = icmp eq i32 %flag, 0
  br i1 %is_zero, label %zero, label %done
zero:
  call void @take(i32 0)
  br label %done
done:
  ret void
}

; Rust's drop flags: only the first two calls have something to clean up.
; CHECK-LABEL: @drop_flag(
; CHECK-NOT: br i1
; CHECK: call void @take(i32 9)
; CHECK-NOT: br i1
define void @drop_flag() personality ptr @get {
first:
  invoke void @take(i32 1) to label %second unwind label %pad
second:
  invoke void @take(i32 2) to label %third unwind label %pad
third:
  invoke void @take(i32 3) to label %done unwind label %pad
pad:
  %is_owned = phi i1 [ true, %first ], [ true, %second ], [ false, %third ]
  %exception = landingpad { ptr, i32 } cleanup
  br i1 %is_owned, label %drop, label %leave
drop:
  call void @take(i32 9)
  br label %leave
leave:
  resume { ptr, i32 } %exception
done:
  ret void
}
