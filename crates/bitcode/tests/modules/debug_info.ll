@counter = global i32 0, !dbg !20

define i32 @twice(i32 %x) !dbg !10 {
entry:
  %slot = alloca i32, align 4, !DIAssignID !19
    #dbg_assign(i1 poison, !13, !DIExpression(), !19, ptr %slot, !DIExpression(), !15)
    #dbg_declare(ptr %slot, !14, !DIExpression(), !15)
    #dbg_value(i32 %x, !12, !DIExpression(), !15)
  br label %again, !dbg !15

again:
    #dbg_label(!18, !15)
    #dbg_value(!DIArgList(i32 %x, i32 2), !12, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_mul, DW_OP_stack_value), !16)
    #dbg_value(i32 %sum, !12, !DIExpression(DW_OP_LLVM_fragment, 0, 16), !16)
  %sum = add i32 %x, %x, !dbg !16
    #dbg_value(!{}, !12, !DIExpression(), !16)
  %more = icmp eq i32 %sum, 0, !dbg !16
  br i1 %more, label %again, label %done, !dbg !40, !llvm.loop !42

done:
  ret i32 %sum
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!others = !{!30, !31, !32, !33, !34, !35, !36, !37, !38, !39, !43, !44, !45}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, producer: "a compiler", isOptimized: true, runtimeVersion: 0, emissionKind: FullDebug, enums: !{!7}, globals: !{!20}, macros: !{!22}, dwoId: 18446744073709551615, splitDebugInlining: false, nameTableKind: None)
!1 = !DIFile(filename: "twice.c", directory: "", checksumkind: CSK_MD5, checksum: "000102030405060708090a0b0c0d0e0f", source: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!4 = !DICompositeType(tag: DW_TAG_structure_type, name: "node", file: !1, line: 1, size: 8589934592, flags: DIFlagPublic | DIFlagTypePassByValue, elements: !{!5}, identifier: "node")
!5 = !DIDerivedType(tag: DW_TAG_member, name: "next", scope: !4, baseType: !6, size: 64, offset: !DIExpression(DW_OP_lit0))
!6 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !4, size: 64, dwarfAddressSpace: 0)
!7 = !DICompositeType(tag: DW_TAG_enumeration_type, baseType: !3, size: 32, elements: !{!8, !9}, enumKind: DW_APPLE_ENUM_KIND_Closed)
!8 = !DIEnumerator(name: "low", value: -170141183460469231731687303715884105728)
!9 = !DIEnumerator(name: "high", value: 18446744073709551615, isUnsigned: true)
!10 = distinct !DISubprogram(name: "twice", scope: !1, file: !1, line: 3, type: !11, scopeLine: 3, thisAdjustment: -8, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !{!12}, keyInstructions: true)
!11 = !DISubroutineType(cc: DW_CC_normal, types: !{null, !3, !6})
!12 = !DILocalVariable(name: "x", arg: 1, scope: !10, file: !1, line: 3, type: !3)
!13 = !DILocalVariable(name: "tracked", scope: !10, type: !3, align: 32)
!14 = !DILocalVariable(name: "declared", scope: !10, type: !3)
!15 = !DILocation(line: 0, scope: !10)
!16 = !DILocation(line: 4, column: 9, scope: !17, isImplicitCode: true, atomGroup: 3, atomRank: 1)
!17 = distinct !DILexicalBlock(scope: !10, file: !1, line: 4, column: 2)
!18 = !DILabel(scope: !10, name: "again", file: !1, line: 4, isArtificial: true, coroSuspendIdx: 0)
!19 = distinct !DIAssignID()
!20 = !DIGlobalVariableExpression(var: !21, expr: !DIExpression())
!21 = distinct !DIGlobalVariable(name: "counter", scope: !0, file: !1, line: 2, type: !3, isLocal: false, isDefinition: true)
!22 = !DIMacroFile(line: 1, file: !1, nodes: !{!23})
!23 = !DIMacro(type: DW_MACINFO_define, line: 1, name: "N", value: "2")
!30 = !DISubrange(count: -1, lowerBound: 0)
!31 = !DIGenericSubrange(count: 4, lowerBound: -1, stride: !DIExpression(DW_OP_push_object_address))
!32 = !DINamespace(name: "inner", scope: null, exportSymbols: true)
!33 = !DITemplateTypeParameter(name: "T", type: !3, defaulted: true)
!34 = !DITemplateValueParameter(name: "P", type: !6, value: ptr @counter)
!35 = !DIImportedEntity(tag: DW_TAG_imported_module, scope: !0, entity: !32, file: !1, line: 9)
!36 = !DIModule(scope: null, name: "M", includePath: "/include", isDecl: true)
!37 = !DIFixedPointType(name: "money", size: 32, encoding: DW_ATE_signed_fixed, kind: Decimal, factor: -2)
!38 = !GenericDINode(tag: DW_TAG_entry_point, header: "head", operands: {!3, null})
!39 = !DIDerivedType(tag: DW_TAG_LLVM_ptrauth_type, baseType: !6, ptrAuthKey: 2, ptrAuthIsAddressDiscriminated: true, ptrAuthExtraDiscriminator: 1234, ptrAuthIsaPointer: false, ptrAuthAuthenticatesNullValues: false)
!40 = !DILocation(line: 5, scope: !41, inlinedAt: !46)
!41 = !DILexicalBlockFile(scope: !17, file: !1, discriminator: 2)
!42 = distinct !{!42, !15, !{!"llvm.loop.mustprogress"}}
!43 = !DIObjCProperty(name: "size", setter: "setSize", getter: "size", attributes: 3, type: !3)
!44 = !DIStringType(name: "character(*)", stringLength: !12, size: 8)
!45 = !DISubrangeType(name: "digit", size: 8, baseType: !3, lowerBound: 0, upperBound: 9)
!46 = distinct !DILocation(line: 6, scope: !10)
