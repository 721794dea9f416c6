; RUN: %opt -passes=dedup-phis -S %s | FileCheck %s

declare i1 @take(i32, i32)

; The increment that stays promises only what both did.
; CHECK-LABEL: @counters(
; CHECK: %a = phi
; CHECK-NEXT: %a.next = add nuw i32 %a, 1
; CHECK-NEXT: @take(i32 %a, i32 %a)
define void @counters() {
entry:
  br label %loop
loop:
  %a = phi i32 [ 0, %entry ], [ %a.next, %loop ]
  %b = phi i32 [ %b.next, %loop ], [ 0, %entry ]
  %a.next = add nuw nsw i32 %a, 1
  %b.next = add nuw i32 1, %b
  %again = call i1 @take(i32 %a, i32 %b)
  br i1 %again, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @frozen(
; CHECK: @take(i32 %a, i32 %b)
define void @frozen() {
entry:
  br label %loop
loop:
  %a = phi i32 [ poison, %entry ], [ %a.next, %loop ]
  %b = phi i32 [ poison, %entry ], [ %b.next, %loop ]
  %a.next = freeze i32 %a
  %b.next = freeze i32 %b
  %again = call i1 @take(i32 %a, i32 %b)
  br i1 %again, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @swapping_one_value(
; CHECK-NOT: phi
; CHECK: @take(i32 %x, i32 %x)
define void @swapping_one_value(i32 %x) {
entry:
  br label %loop
loop:
  %a = phi i32 [ %x, %entry ], [ %b, %loop ]
  %b = phi i32 [ %x, %entry ], [ %a, %loop ]
  %again = call i1 @take(i32 %a, i32 %b)
  br i1 %again, label %loop, label %done
done:
  ret void
}
