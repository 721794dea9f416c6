; RUN: %opt -passes=indvars -replexitval=always -S %s | FileCheck %s --check-prefix=ALWAYS
; RUN: %opt -passes=indvars -replexitval=never -S %s | FileCheck %s --check-prefix=NEVER

; Both edges into %done get the one copy before the loop.
; ALWAYS-LABEL: @repeated_edges(
; ALWAYS:       [[COPY:%.*]] = select i1 %c, ptr %a, ptr %b
; ALWAYS-NEXT:  br label %loop
; ALWAYS-NOT:   select
; ALWAYS:       ret ptr [[COPY]]
; NEVER-LABEL:  @repeated_edges(
; NEVER:        loop:
; NEVER-NEXT:   %chosen = select
; NEVER:        phi ptr [ %chosen, %loop ], [ %chosen, %loop ]
define ptr @repeated_edges(i1 %c, ptr %a, ptr %b) {
entry:
  br label %loop
loop:
  %chosen = select i1 %c, ptr %a, ptr %b
  %event = call i32 @poll()
  switch i32 %event, label %loop [ i32 1, label %done  i32 2, label %done ]
done:
  %result = phi ptr [ %chosen, %loop ], [ %chosen, %loop ]
  ret ptr %result
}

; The call may not return, so the division must not come before it.
; ALWAYS-LABEL: @division(
; ALWAYS:       call i32 @poll()
; ALWAYS-NEXT:  sdiv
define i32 @division(i32 %a, i32 %b) {
entry:
  br label %loop
loop:
  %event = call i32 @poll()
  %quotient = sdiv i32 %a, %b
  %again = icmp eq i32 %event, 0
  br i1 %again, label %loop, label %done
done:
  ret i32 %quotient
}

declare i32 @poll()
