declare i32 @personality(...)
declare void @may_throw(i32)
declare i32 @variadic(ptr, ...)
declare float @half_of(float)
declare i1 @llvm.type.test(ptr, metadata)

define i64 @arithmetic(i64 %a, i64 %"b c", float %x, <4 x i32> %v, <vscale x 2 x i64> %s, ptr %p) {
entry:
  %sum = add nuw nsw i64 %a, -1
  %quotient = sdiv exact i64 %sum, %"b c"
  %bits = or disjoint i64 %quotient, 4294967296
  %narrow = trunc nuw i64 %bits to i7
  %wide = zext nneg i7 %narrow to i64
  %less = icmp samesign ult i64 %wide, %a
  %product = fmul fast float %x, 5.000000e-01
  %negated = fneg nsz float %product
  %ordered = fcmp nnan ord float %negated, %x
  %picked = select ninf i1 %ordered, float %x, float %product
  %halved = tail call arcp contract float @half_of(float noundef %picked), !fpmath !0
  %lane = extractelement <4 x i32> %v, i8 1
  %changed = insertelement <4 x i32> %v, i32 %lane, i64 %a
  %mixed = shufflevector <4 x i32> %changed, <4 x i32> poison, <2 x i32> <i32 3, i32 poison>
  %built = insertvalue { i8, [2 x i32] } undef, i32 %lane, 1, 1
  %part = extractvalue { i8, [2 x i32] } %built, 1
  %frozen = freeze [2 x i32] %part
  %pointers = getelementptr nusw i32, ptr %p, <2 x i32> %mixed
  %address = ptrtoaddr ptr %p to i64
  %tested = call i1 @llvm.type.test(ptr %p, metadata !"kind")
  %scaled = mul <vscale x 2 x i64> %s, splat (i64 3)
  ret i64 %wide
}

define void @memory(ptr %p, i32 %n) {
  %1 = alloca { i8, i64 }, i32 %n, align 4294967296
  %2 = alloca i8, align 1, addrspace(5)
  %3 = load volatile i32, ptr %p, align 4, !tbaa !1, !range !4
  store atomic i32 %3, ptr %1 syncscope("agent") release, align 8
  %4 = load atomic i32, ptr %p unordered, align 4
  %5 = cmpxchg weak volatile ptr %p, i32 %3, i32 %4 syncscope("singlethread") acq_rel monotonic, align 4
  %6 = atomicrmw usub_sat ptr %p, i32 1 seq_cst, align 16
  fence acquire
  %7 = va_arg ptr %p, double
  %8 = notail call i32 (ptr, ...) @variadic(ptr %p, double %7, i8 signext 3) [ "deopt"(i32 %6, ptr null), "mark"() ]
  ret void
}

define i32 @control(i32 %x) {
entry:
  br label %later

earlier:
  %use = add i32 %defined, 1
  switch i32 %use, label %done [
    i32 -1, label %done
    i32 1000000000, label %later
  ]

later:
  %count = phi i32 [ %x, %entry ], [ %use, %earlier ]
  %defined = shl i32 %count, 1
  %0 = callbr i32 asm sideeffect "jmp ${1:l}", "=r,!i"()
          to label %earlier [label %dead]

done:
  %result = phi i32 [ %use, %earlier ], [ %use, %earlier ]
  ret i32 %result

dead:
  unreachable
}

define void @landing() personality ptr @personality {
  invoke coldcc void @may_throw(i32 1)
          to label %fine unwind label %pad

fine:
  ret void

pad:
  %caught = landingpad { ptr, i32 }
          cleanup
          catch ptr null
          filter [1 x ptr] [ptr @landing]
  resume { ptr, i32 } %caught
}

define void @funclets() personality ptr @personality {
  invoke void @may_throw(i32 2)
          to label %fine unwind label %choose

choose:
  %switch = catchswitch within none [label %handler] unwind label %tidy

handler:
  %catch = catchpad within %switch [ptr null, i32 64]
  call void @may_throw(i32 3) [ "funclet"(token %catch) ]
  catchret from %catch to label %fine

tidy:
  %cleanup = cleanuppad within none []
  cleanupret from %cleanup unwind to caller

fine:
  ret void
}

!0 = !{float 2.500000e+00}
!1 = !{!2, !2, i64 0}
!2 = !{!"int", !3, i64 0}
!3 = !{!"root"}
!4 = !{i32 0, i32 10}
