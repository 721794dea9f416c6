; RUN: %opt -passes=inline -verify-each -S %s | FileCheck %s
declare void @may_throw()
declare void @release() nounwind
declare i32 @personality(...)
declare i32 @other_personality(...)
@error_type = external constant ptr

define internal void @with_cleanup() personality ptr @personality {
  invoke void @may_throw() to label %done unwind label %cleanup
done:
  call void @may_throw()
  call void @release()
  ret void
cleanup:
  %exception = landingpad { ptr, i32 } cleanup
  call void @release()
  resume { ptr, i32 } %exception
}

; The inner pad learns the outer clause, a plain call becomes an invoke, and resuming jumps to the handler.
; CHECK-LABEL: define i32 @catches(
; CHECK: invoke void @may_throw()
; CHECK-NEXT: unwind label %cleanup
; CHECK: landingpad { ptr, i32 }
; CHECK-NEXT: cleanup
; CHECK-NEXT: catch ptr @error_type
; CHECK-NEXT: call void @release()
; CHECK-NEXT: br label %[[REST:.*]]
; CHECK: invoke void @may_throw()
; CHECK-NEXT: unwind label %handler
; CHECK: call void @release()
; CHECK: [[REST]]:
; CHECK: phi i32 {{.*}}[ 7, %cleanup ]
; CHECK-NOT: resume
define i32 @catches() personality ptr @personality {
entry:
  invoke void @with_cleanup() to label %fine unwind label %handler
fine:
  ret i32 0
handler:
  %code = phi i32 [ 7, %entry ]
  %exception = landingpad { ptr, i32 } catch ptr @error_type
  ret i32 %code
}

; CHECK-LABEL: define void @adopts_personality() personality ptr @personality
; CHECK: resume
define void @adopts_personality() {
  call void @with_cleanup()
  ret void
}

; CHECK-LABEL: define void @keeps_own_personality(
; CHECK-NEXT: call void @with_cleanup()
define void @keeps_own_personality() personality ptr @other_personality {
  call void @with_cleanup()
  ret void
}
