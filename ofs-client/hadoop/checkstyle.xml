<?xml version="1.0"?>
<!DOCTYPE module PUBLIC "-//Checkstyle//DTD Checkstyle Configuration 1.3//EN"
    "https://checkstyle.org/dtds/configuration_1_3.dtd">
<module name="Checker">
  <property name="fileExtensions" value="java"/>
  <module name="FileLength"><property name="max" value="500"/></module>
  <module name="FileTabCharacter"/>
  <module name="LineLength"><property name="max" value="120"/></module>
  <module name="NewlineAtEndOfFile"/>
  <module name="RegexpSingleline"><property name="format" value="\s+$"/></module>

  <module name="TreeWalker">
    <module name="AvoidStarImport"/>
    <module name="CustomImportOrder">
      <property name="customImportOrderRules" value="STATIC###THIRD_PARTY_PACKAGE"/>
      <property name="sortImportsInGroupAlphabetically" value="true"/>
    </module>
    <!-- A shaded Hadoop has these under other names. The jar carries its own jackson-core. -->
    <module name="IllegalImport">
      <property name="regexp" value="true"/>
      <property name="illegalPkgs"
                value="^com(?!\.fasterxml\.jackson\.core\.), ^sun, ^org\.apache\.(commons|http|hadoop\.thirdparty)"/>
    </module>
    <module name="RedundantImport"/>
    <module name="UnusedImports"/>

    <module name="ConstantName"/>
    <module name="LocalVariableName"/>
    <module name="MemberName"/>
    <module name="MethodName"/>
    <module name="PackageName"/>
    <module name="ParameterName"/>
    <module name="TypeName"/>

    <module name="EmptyLineSeparator">
      <property name="allowNoEmptyLineBetweenFields" value="true"/>
      <property name="allowMultipleEmptyLines" value="false"/>
    </module>
    <module name="GenericWhitespace"/>
    <module name="Indentation"/>
    <module name="LeftCurly"/>
    <module name="ModifierOrder"/>
    <module name="NeedBraces"/>
    <module name="OneStatementPerLine"/>
    <module name="OperatorWrap"/>
    <module name="RightCurly"/>
    <module name="WhitespaceAfter"/>
    <module name="WhitespaceAround"/>

    <module name="CyclomaticComplexity">
      <property name="max" value="15"/>
      <property name="switchBlockAsSingleDecisionPoint" value="true"/>
    </module>
    <module name="EmptyCatchBlock"/>
    <module name="EqualsHashCode"/>
    <module name="FallThrough"/>
    <module name="FinalClass"/>
    <module name="HideUtilityClassConstructor"/>
    <module name="MethodLength"><property name="max" value="60"/></module>
    <module name="MissingOverride"/>
    <module name="MissingSwitchDefault"/>
    <module name="RedundantModifier"/>
    <module name="SimplifyBooleanExpression"/>
    <module name="SimplifyBooleanReturn"/>
    <module name="StringLiteralEquality"/>
    <module name="UnusedLocalVariable"/>
  </module>
</module>
